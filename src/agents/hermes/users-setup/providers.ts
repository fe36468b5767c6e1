// The model providers of Hermes 0.19, by its names for them. A test holds this table to Hermes's own.

export interface Provider {
  /** Its name, and then the others that Hermes takes for it. */
  readonly names: readonly string[];
  /** "" for one whose every customer has an address of their own. */
  readonly url: string;
  /** The variables that may hold its key, and the one that moves it. */
  readonly keys: readonly string[];
  readonly urlVariable: string;
}

function provider(names: string, url: string, keys: string, urlVariable?: string): Provider {
  const [first = "", ...others] = keys.split(" ");
  urlVariable ??= first.replace(/_(API_KEY|TOKEN)$/, "_BASE_URL");
  return { names: names.split(" "), url, keys: [first, ...others], urlVariable };
}

/** Those that take a key, in the order in which Hermes tries them when its config names none. */
export const PROVIDERS: readonly Provider[] = [
  provider("openrouter or", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
  provider("openai-api", "https://api.openai.com/v1", "OPENAI_API_KEY"),
  provider("lmstudio lm-studio lm_studio", "http://127.0.0.1:1234/v1", "LM_API_KEY"),
  provider(
    "gemini google google-gemini google-ai-studio",
    "https://generativelanguage.googleapis.com/v1beta",
    "GOOGLE_API_KEY GEMINI_API_KEY",
    "GEMINI_BASE_URL",
  ),
  provider("zai glm z-ai z.ai zhipu", "https://api.z.ai/api/paas/v4", "GLM_API_KEY ZAI_API_KEY Z_AI_API_KEY"),
  provider(
    "kimi-coding kimi moonshot kimi-for-coding",
    "https://api.moonshot.ai/v1",
    "KIMI_API_KEY KIMI_CODING_API_KEY",
  ),
  provider("kimi-coding-cn kimi-cn moonshot-cn", "https://api.moonshot.cn/v1", "KIMI_CN_API_KEY", ""),
  provider("stepfun step stepfun-coding-plan", "https://api.stepfun.ai/step_plan/v1", "STEPFUN_API_KEY"),
  provider("arcee arcee-ai arceeai", "https://api.arcee.ai/api/v1", "ARCEEAI_API_KEY", "ARCEE_BASE_URL"),
  provider("gmi gmi-cloud gmicloud", "https://api.gmi-serving.com/v1", "GMI_API_KEY"),
  provider("minimax mini-max", "https://api.minimax.io/anthropic", "MINIMAX_API_KEY"),
  provider("anthropic claude claude-code claude-oauth", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
  provider(
    "alibaba dashscope alibaba-cloud qwen-dashscope",
    "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    "DASHSCOPE_API_KEY",
  ),
  provider(
    "alibaba-coding-plan alibaba-coding alibaba_coding alibaba_coding_plan dashscope-coding",
    "https://coding-intl.dashscope.aliyuncs.com/v1",
    "ALIBABA_CODING_PLAN_API_KEY DASHSCOPE_API_KEY",
  ),
  provider("minimax-cn minimax-china minimax_cn", "https://api.minimaxi.com/anthropic", "MINIMAX_CN_API_KEY"),
  provider("deepseek deepseek-chat", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
  provider("xai grok x-ai x.ai", "https://api.x.ai/v1", "XAI_API_KEY"),
  provider("nvidia nvidia-nim", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
  provider("opencode-zen opencode opencode_zen zen", "https://opencode.ai/zen/v1", "OPENCODE_ZEN_API_KEY"),
  provider("opencode-go opencode_go go opencode-go-sub", "https://opencode.ai/zen/go/v1", "OPENCODE_GO_API_KEY"),
  provider("kilocode kilo kilo-code kilo-gateway", "https://api.kilo.ai/api/gateway", "KILOCODE_API_KEY"),
  provider("huggingface hf hugging-face huggingface-hub", "https://router.huggingface.co/v1", "HF_TOKEN"),
  provider("xiaomi mimo xiaomi-mimo", "https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY"),
  provider(
    "tencent-tokenhub tencent tokenhub tencent-cloud tencentmaas",
    "https://tokenhub.tencentmaas.com/v1",
    "TOKENHUB_API_KEY",
  ),
  provider("ollama-cloud ollama_cloud", "https://ollama.com/v1", "OLLAMA_API_KEY"),
  provider("azure-foundry azure azure-ai azure-ai-foundry", "", "AZURE_FOUNDRY_API_KEY"),
  provider("deepinfra deep-infra deepinfra-ai", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
  provider("fireworks fireworks-ai fw", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", ""),
  provider("novita novita-ai novitaai", "https://api.novita.ai/openai/v1", "NOVITA_API_KEY"),
  provider("upstage solar", "https://api.upstage.ai/v1", "UPSTAGE_API_KEY"),
];

/** Those that are signed in to: by a subscription, or by a cloud's own credentials. */
export const SIGNS_IN = /^nous|codex|oauth|copilot|^github|^qwen|^minimax-(portal|global)$|bedrock|^aws|^amazon|vertex/;

/** Hermes's names for a server whose address is in the config. */
export const CUSTOM = /^(custom|ollama|local|vllm|llama[.-]?cpp)$/;

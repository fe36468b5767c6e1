// The providers of chat completions. Each names its source.
import { chatProvider, dataEvents, errorOf, refuse, turnsIn } from "./chat.ts";
import { inHalves, KEY, Refused, schemasIn, tokensIn, unknownKey } from "./serve.ts";

const PLAIN = ["role", "content", "name", "tool_calls", "tool_call_id"];

/** A field of a message, or of one of its calls, that is not in OpenAI's API. */
const extraIn = ({ messages }) =>
  messages
    .map(
      (message) =>
        unknownKey(message, PLAIN) ?? (message.tool_calls?.some((call) => call.extra_content) && "extra_content"),
    )
    .find(Boolean);

const thinksAloud = {
  attach: (step) => ({
    pieces: inHalves(step).map((reasoning_content) => ({ reasoning_content })),
    whole: { reasoning_content: step },
  }),
  isBack: ({ reasoning_content }, step) => reasoning_content === step,
};

// Source: LiteLLM 1.115, llms/deepseek and llms/moonshot.
const needsReasoning = (words) => (body) =>
  body.tools && turnsIn(body).some((turn) => !turn.reasoning_content) && refuse(words);
export const deepseek = chatProvider("api.deepseek.com", "deepseek-v4-pro", {
  ...thinksAloud,
  check: needsReasoning("The `reasoning_content` in the thinking mode must be passed back to the API."),
});
export const kimi = chatProvider("api.moonshot.ai", "kimi-k2.6", {
  ...thinksAloud,
  check: needsReasoning(
    "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2",
  ),
});

// Source: LiteLLM 1.115, llms/mistral; and bug reports of LiteLLM (6323) and OpenCode (1680).
export const mistral = chatProvider("api.mistral.ai", "magistral-medium-latest", {
  check(body) {
    const field = extraIn(body) ?? ["stream_options", "seed"].find((key) => key in body);
    const loc = extraIn(body) ? ["body", "messages", 1, "assistant", field] : ["body", field];
    // It quotes what it refuses, in which there may be any words.
    const detail = [
      {
        type: "extra_forbidden",
        loc,
        msg: "Extra inputs are not permitted",
        input: "rate limit, insufficient credits",
      },
    ];
    if (field) throw new Refused(422, { object: "error", message: { detail }, type: "invalid_request_error" });
    const wrong = (message) => {
      throw new Refused(400, { object: "error", message, type: "invalid_request_error" });
    };
    for (const [index, { role, tool_calls = [] }] of body.messages.entries()) {
      for (const { id } of tool_calls)
        if (!/^[a-zA-Z0-9]{9}$/.test(id))
          wrong(`Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`);
      if (role === "user" && body.messages[index - 1]?.role === "tool")
        wrong("Unexpected role 'user' after role 'tool'");
    }
  },
  callOf: () => ({ id: Math.random().toString(36).slice(2, 11).padEnd(9, "0") }),
  dress(part) {
    const said = part.choices[0]?.delta ?? part.choices[0]?.message;
    const thought = { type: "thinking", thinking: [{ type: "text", text: "Hm." }] };
    if (said?.content) said.content = [thought, { type: "text", text: said.content }];
    return part;
  },
});

// Source: Hermes 0.19.0, agent/agent_runtime_helpers.py, and the errors that users quote in public bug reports.
export const groq = chatProvider(
  "api.groq.com",
  "openai/gpt-oss-120b",
  {
    check: (body) =>
      extraIn(body) &&
      refuse(
        `'messages.2' : for 'role:assistant' the following must be satisfied[('messages.2' : property '${extraIn(body)}' is unsupported)]`,
      ),
  },
  { base: "/openai/v1" },
);
export const cerebras = chatProvider("api.cerebras.ai", "gpt-oss-120b", {
  check: (body) =>
    extraIn(body) &&
    refuse(
      `messages.2.assistant.${extraIn(body)}: property 'messages.2.assistant.${extraIn(body)}' is unsupported`,
      "wrong_api_format",
    ),
});

// Source: LiteLLM 1.115, litellm_core_utils/prompt_templates/factory.py; Hermes 0.19.0, agent/transports/chat_completions.py.
const geminiError = (code, status, message, details) => [{ error: { code, message, status, details } }];
const QUOTA = "You exceeded your current quota, please check your plan and billing details.";
const quotaOf = (quotaId) => [
  { violations: [{ quotaId }] },
  { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "25s" },
];
const signatureOf = (turn) => turn.tool_calls[0].extra_content?.google.thought_signature;
export const gemini = chatProvider(
  "generativelanguage.googleapis.com",
  "models/gemini-3.8-flash",
  {
    check(body) {
      if (turnsIn(body).some((turn) => turn.tool_calls && !signatureOf(turn)))
        throw new Refused(
          400,
          geminiError(400, "INVALID_ARGUMENT", "Function call is missing a thought_signature in functionCall parts."),
        );
    },
    callOf: (index, step) => ({
      index: undefined,
      extra_content: index === 0 ? { google: { thought_signature: btoa(step) } } : undefined,
    }),
    isBack: (turn, step) => signatureOf(turn) === btoa(step),
  },
  {
    base: "/v1beta/openai",
    checkKey({ authorization }) {
      if (authorization !== `Bearer ${KEY}`)
        throw new Refused(400, geminiError(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."));
    },
    errors: {
      rate_limit: {
        status: 429,
        body: geminiError(429, "RESOURCE_EXHAUSTED", QUOTA, quotaOf("GenerateRequestsPerMinutePerProjectPerModel")),
      },
      no_credit: {
        status: 429,
        body: geminiError(429, "RESOURCE_EXHAUSTED", QUOTA, quotaOf("GenerateRequestsPerDayPerProjectPerModel")),
      },
      context: {
        status: 400,
        body: geminiError(
          400,
          "INVALID_ARGUMENT",
          "The input token count (1215000) exceeds the maximum number of tokens allowed (200000).",
        ),
      },
    },
  },
);

// Source: LiteLLM 1.115, llms/xai. Reasoning is outside `max_tokens`, and outside `completion_tokens`.
export const xai = chatProvider("api.x.ai", "grok-4.7", {
  limitsOutput: false,
  usageOf: (usage) => ({
    ...usage,
    completion_tokens: 5,
    completion_tokens_details: { reasoning_tokens: usage.completion_tokens - 5 },
  }),
});

// Source: OpenRouter's guides to reasoning tokens, usage accounting and errors.
const detail = (fields) => ({ type: "reasoning.text", format: "anthropic-claude-v1", index: 0, ...fields });
const midStream = (...chunks) => ({ status: 200, body: `: OPENROUTER PROCESSING\n\n${dataEvents(chunks).join("")}` });
const brokenWith = (code, message) => ({
  error: { code, message },
  choices: [{ index: 0, delta: { content: "" }, finish_reason: "error" }],
});
export const openrouter = chatProvider(
  "openrouter.ai",
  "anthropic/claude-sonnet-5.5",
  {
    attach: (step) => ({
      pieces: [
        ...inHalves(step).map((text) => ({ reasoning: text, reasoning_details: [detail({ text })] })),
        { reasoning_details: [detail({ signature: btoa(step) })] },
      ],
      whole: { reasoning: step, reasoning_details: [detail({ text: step, signature: btoa(step) })] },
    }),
    isBack: ({ reasoning_details: [one, more] = [] }, step) =>
      !more && one?.text === step && one.signature === btoa(step),
    // The route that it picks is dearer than the model's list price.
    usageOf: (usage) => ({
      ...usage,
      cost: (usage.prompt_tokens * 4 + usage.completion_tokens * 20) / 1e6,
      is_byok: false,
    }),
  },
  {
    base: "/api/v1",
    errors: {
      no_credit: {
        status: 402,
        body: { error: { code: 402, message: "This request requires more credits, or fewer max_tokens." } },
      },
      in_stream: midStream(
        { choices: [{ index: 0, delta: { role: "assistant", content: "" } }] },
        brokenWith(502, "Provider returned error"),
      ),
      after_text: midStream(
        { choices: [{ index: 0, delta: { content: "Half" } }] },
        brokenWith(429, "Rate limit exceeded upstream"),
      ),
    },
  },
);

const local = (model, wire, more) => chatProvider("127.0.0.1", model, wire, more);

// Source: llama.cpp, common/json-schema-to-grammar.cpp, before it learnt to pass over such a pattern.
export const llamaCpp = local("qwen3.gguf", {
  ...thinksAloud,
  check({ tools = [] }) {
    for (const { pattern } of tools.flatMap((tool) => [...schemasIn(tool.function.parameters)]))
      if (pattern && (/\\[a-z]|\(\?/i.test(pattern) || !/^\^.*\$$/.test(pattern)))
        refuse("Failed to initialize samplers: failed to parse grammar");
  },
});

// Source: the errors that users quote in vLLM's bug reports.
export const vllmWith = (context, { saysAtLeast = false } = {}) =>
  local("Qwen/Qwen3-8B", {
    check({ messages, tools, max_tokens }) {
      const input = tokensIn([messages, tools]);
      if (input + max_tokens > context && saysAtLeast)
        refuse(
          `This model's maximum context length is ${context} tokens. However, you requested ${max_tokens} output tokens and your prompt contains at least ${context - max_tokens + 1} input tokens, for a total of at least ${context + 1} tokens.`,
          null,
          "input_tokens",
        );
      if (input + max_tokens > context)
        refuse(
          input >= context
            ? `This model's maximum context length is ${context} tokens. However, your request has ${input} input tokens.`
            : `'max_tokens' or 'max_completion_tokens' is too large: ${max_tokens}. This model's maximum context length is ${context} tokens and your request has ${input} input tokens (${max_tokens} > ${context} - ${input}).`,
        );
    },
  });

// Source: Ollama's bug reports 8099 and 17427. A prompt that does not fit is cut to half of the context.
export const ollamaWith = (context, { showsItself = true } = {}) =>
  local(
    "llama3.1:8b",
    {
      usageOf(usage) {
        const prompt_tokens = usage.prompt_tokens > context ? context / 2 + 2 : usage.prompt_tokens;
        return { ...usage, prompt_tokens, total_tokens: prompt_tokens + usage.completion_tokens };
      },
      dress: (part) => (showsItself ? { ...part, system_fingerprint: "fp_ollama" } : part),
    },
    {
      checkKey() {},
      other: (path, _body, { requests }) =>
        showsItself &&
        path === "/api/ps" && { models: requests.length > 0 ? [{ name: "llama3.1:8b", context_length: context }] : [] },
      errors: {
        no_tools: { status: 400, body: errorOf("registry.ollama.ai/library/gemma3:4b does not support tools") },
      },
    },
  );

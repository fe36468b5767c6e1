import { DEFAULT_KIND } from "../../agents/index.ts";
import type { Env } from "../../config/env-file.ts";
import { baseUrl } from "../../config/schema/fields.ts";
import { type Ask, PropylonError } from "../../core/index.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { priceOf } from "../../models/prices.ts";
import type { SettingsDraft } from "../draft.ts";
import { type Listed, listModels } from "../list-models.ts";
import { ollamaModels, ollamaUrl } from "./ollama.ts";

const OPENAI = { url: "https://api.openai.com/v1", model: "gpt-5-mini" };
const NOT_FOR_CHAT = /embed|rerank|whisper|tts|dall-e|image|audio|moderation|realtime/i;
const NEARBY =
  /^(127\.|10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.)[\d.]+$|^\[::1\]$|^[^.[]+$|\.(local|localhost|lan|internal)$/;
const MIN_CONTEXT = DEFAULT_KIND.minContext.toLocaleString("en");

export interface ModelSearch {
  readonly draft: SettingsDraft;
  readonly env: Env;
  readonly ask: Ask;
  /** `--model-url` and `--model`. */
  readonly url: string | undefined;
  readonly model: string | undefined;
}

interface Found {
  readonly url: string;
  readonly model: string;
  readonly key?: string;
  readonly price?: "free";
  readonly context?: number;
}

/** Gives the draft its default model: from a URL that was named, or else Ollama, or else OpenAI by its key. */
export async function findModel(search: ModelSearch): Promise<void> {
  const { draft, env, ask } = search;
  const key = env.OPENAI_API_KEY?.trim() || undefined;
  const envUrl = env.OPENAI_BASE_URL || env.OPENAI_API_BASE;
  const named = search.url || envUrl;
  let found = named ? await atUrl(search, named, key) : await inOllama(search);
  if (!found && !named && key) found = { ...OPENAI, model: wanted(search) ?? OPENAI.model, key };
  if (!found && !named) {
    const url = await ask.text(
      "No model was found. The URL of an OpenAI-compatible server, or Enter to set one later:",
    );
    if (url) found = await atUrl(search, url, (await ask.secret("Its API key, if it needs one:")) || undefined);
  }
  if (!found) return explainHowToAdd(draft);

  const { url, model, price, context } = found;
  const backend = { url, model, api_key: found.key && draft.secret("OPENAI_API_KEY", found.key), price };
  const isSmall = context !== undefined && context < DEFAULT_KIND.minContext;
  const max_output_tokens = isSmall ? Math.ceil(context / 4) : undefined;
  draft.settings.models = { default: { context_length: context, max_output_tokens, backends: [backend] } };
  if (isSmall)
    draft.notes.push(
      `${model} has a context of ${context} tokens, below Hermes's minimum of ${MIN_CONTEXT}. Jobs will fail once a prompt outgrows it: choose a model with more.`,
    );
  if (!(await priceOf(backend))) {
    draft.comment(
      ["models", "default", "backends"],
      "Add its price, in USD per million tokens: price: { input: 3, output: 15 }",
    );
    draft.notes.push(
      `No price is known for ${model}, so it will not be called until you set models.default.backends[0].price.`,
    );
  }
}

const wanted = ({ model, env }: ModelSearch) => model ?? (env.OPENAI_MODEL?.trim() || undefined);

async function choose(ask: Ask, models: readonly Listed[]): Promise<string | undefined> {
  const [first, ...others] = models.map(({ id }) => id);
  if (others.length === 0) return first;
  return (
    (await ask.text(escapeLine(`Which model? Press Enter for ${first}. Others: ${others.slice(0, 12).join(", ")}`))) ||
    first
  );
}

async function atUrl(search: ModelSearch, given: string, key: string | undefined): Promise<Found | undefined> {
  const { draft, ask } = search;
  const base = baseUrl.safeParse(given.trim()).data?.replace(/\/chat\/completions$/, "");
  if (!base)
    throw new PropylonError("invalid", "The model's URL must start with http:// or https://. Nothing was written.");
  const list = async (url: string) => ({ url, ...(await listModels({ url, api_key: key }).catch(() => undefined)) });
  let answer = await list(base);
  if (answer.status === 404 && new URL(base).pathname === "/") answer = await list(`${base}/v1`);
  const { url, status, models = [] } = answer;
  if (!answer.models)
    draft.notes.push(
      `${url} ${status ? `answered ${status}, with no list of models` : "did not answer"}. \`propylon check\` tries it again.`,
    );

  const forChat = models.filter(({ id }) => !NOT_FOR_CHAT.test(id));
  const model =
    wanted(search) ??
    (url === OPENAI.url ? OPENAI.model : await choose(ask, forChat)) ??
    (await ask.text("The model's name:"));
  if (!model) return undefined;
  // A nearby server that takes a key and offers a model that is sold by the token is most likely a proxy.
  const isLocal = NEARBY.test(new URL(url).hostname) && !(key && (await priceOf({ url, model })));
  if (isLocal)
    draft.notes.push(
      `${model} is on this machine or network, so it has \`price: free\`. If that server passes calls on to a paid one, set its price.`,
    );
  return {
    url,
    model,
    key,
    price: isLocal ? "free" : undefined,
    context: models.find(({ id }) => id === model)?.context,
  };
}

async function inOllama({ draft, env, ask, model: named }: ModelSearch): Promise<Found | undefined> {
  const url = ollamaUrl(env);
  const models = url === undefined ? undefined : await ollamaModels(url, env);
  if (!models) return undefined;
  const model = named ?? (await choose(ask, models));
  if (!model)
    return void draft.notes.push(`Ollama at ${url} has no chat model. \`ollama pull\` one that can call tools.`);

  const {
    callsTools = true,
    context,
    served,
  } = models.find(({ id }) => id === model || id === `${model}:latest`) ?? {};
  if (!callsTools) draft.notes.push(`${model} cannot call tools, which Hermes needs. Choose another with --model.`);
  const most = context ?? Infinity;
  if (most >= DEFAULT_KIND.minContext && (served ?? 0) < DEFAULT_KIND.minContext) {
    const gives = served
      ? `gives ${model} a context of ${served} tokens`
      : `may give ${model} a context of only 4096 tokens`;
    draft.notes.push(
      `Ollama ${gives}, and cuts longer prompts short. Hermes needs ${MIN_CONTEXT}: start Ollama with OLLAMA_CONTEXT_LENGTH=${DEFAULT_KIND.minContext}.`,
    );
  }
  return {
    url: `${url}/v1`,
    model,
    price: "free",
    context: Math.min(most, Math.max(served ?? 0, DEFAULT_KIND.minContext)),
  };
}

function explainHowToAdd(draft: SettingsDraft): void {
  draft.comment(
    ["agents"],
    `Hermes needs a model. Fill this in, and remove the # signs:
models:
  default:
    context_length: ${DEFAULT_KIND.minContext}
    backends:
      - { url: "http://127.0.0.1:11434/v1", model: "llama3.1:8b", price: free }`,
  );
  draft.notes.push(
    "No model was found, so jobs cannot run yet. Fill in `models` in the settings; or start Ollama, or set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL, and run `propylon init --force`.",
  );
}

import type { Env } from "../../config/env-file.ts";
import { priceOf } from "../../models/prices.ts";
import type { ApiName } from "../../models/providers.ts";
import type { Listed } from "../list-models.ts";

/** A provider whose key people keep in their environment. */
export interface KeyedProvider {
  readonly keys: readonly string[];
  readonly url: string;
  /** The variables by which its own clients are sent elsewhere, and what those clients add to that address. */
  readonly urlVariables: readonly string[];
  readonly path?: string;
  readonly api?: ApiName;
  /** The lines of models that suit an agent at a middling price, the best first. Of a line the newest is taken. */
  readonly lines: readonly RegExp[];
}

export const OPENAI: KeyedProvider = {
  keys: ["OPENAI_API_KEY"],
  url: "https://api.openai.com/v1",
  urlVariables: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
  lines: [/^gpt-[\d.]+-(terra|sol)$/, /^gpt-(5\.\d+|[6-9][\d.]*)(-mini|-luna)?$/, /^gpt-4(\.1|o)$/],
};

/** In the order in which they are tried. */
export const KEYED_PROVIDERS: readonly KeyedProvider[] = [
  {
    keys: ["ANTHROPIC_API_KEY"],
    url: "https://api.anthropic.com/v1",
    urlVariables: ["ANTHROPIC_BASE_URL"],
    path: "/v1",
    api: "anthropic",
    lines: [/^claude-sonnet-/, /^claude-(opus|haiku)-/],
  },
  OPENAI,
  {
    keys: ["OPENROUTER_API_KEY"],
    url: "https://openrouter.ai/api/v1",
    urlVariables: ["OPENROUTER_BASE_URL"],
    lines: [/^anthropic\/claude-sonnet-[\d.]+$/, /^openai\/gpt-[\d.]+-(terra|sol)$/, /^google\/gemini-[\d.]+-flash$/],
  },
  {
    keys: ["GEMINI_API_KEY"],
    url: "https://generativelanguage.googleapis.com/v1beta/openai",
    urlVariables: ["GEMINI_BASE_URL"],
    lines: [/^(models\/)?gemini-[\d.]+-flash$/, /^(models\/)?gemini-[\d.]+-(flash|pro)(-preview|-lite)?$/],
  },
];

export const variableOf = (env: Env, names: readonly string[]): string | undefined =>
  names.find((name) => env[name]?.trim());

const NOT_FOR_CHAT =
  /embed|rerank|whisper|tts|dall-e|image|audio|moderation|realtime|transcribe|davinci|babbage|instruct-\d|turbo-instruct/i;
/** OpenAI lists a model until the day that it goes, and these have had their notice. */
const RETIRING = /^gpt-5(-mini|-nano)?(-20[\d-]+)?$/;

export const forChat = (models: readonly Listed[]) =>
  models.filter(({ id, isRetiring }) => !isRetiring && !NOT_FOR_CHAT.test(id));

/** A provider's chat models that have a price, the fittest first. */
export async function pricedModels(
  { lines }: KeyedProvider,
  url: string,
  models: readonly Listed[],
): Promise<Listed[]> {
  const lineOf = ({ id }: Listed) =>
    RETIRING.test(id) ? lines.length + 1 : [...lines, /^/].findIndex((line) => line.test(id));
  // As 4.05 for "claude-sonnet-4-5-20250929", whose date is no part of its version.
  const versionOf = ({ id }: Listed) => {
    const [, major, minor = 0] = /(\d+)(?:[-.](\d{1,2})(?!\d))?/.exec(id) ?? [];
    return Number(major ?? 0) + Number(minor) / 100;
  };
  const priced: Listed[] = [];
  for (const model of forChat(models)) if (await priceOf({ url, model: model.id })) priced.push(model);
  return priced.sort(
    (one, other) => lineOf(one) - lineOf(other) || versionOf(other) - versionOf(one) || other.id.localeCompare(one.id),
  );
}

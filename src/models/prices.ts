import type { BackendSettings } from "../config/schema/models.ts";
import { type Nanos, toNanos } from "../core/index.ts";
import { isClaude } from "./providers.ts";

export interface Tokens {
  readonly input: number;
  /** The parts of `input` that the backend read from its cache, and wrote to it. */
  readonly cached?: number;
  readonly written?: number;
  /** The part of `written` that is kept for an hour, at a higher price. */
  readonly writtenLong?: number;
  readonly output: number;
}

export type Price = (tokens: Tokens) => Nanos;

type Priced = Pick<BackendSettings, "url" | "model" | "price">;

const MILLION = 1_000_000n;
/** As multiples of the input price. Reading is Anthropic's highest; the others are also OpenAI's. */
const USUAL = { claudeRead: 0.1, write: 1.25, longWrite: 2 };
/** Models that only their maker sells, as proxies also name them. */
const AS_OPENROUTER_NAMES = /^(anthropic\/claude|openai\/gpt-\d|google\/gemini|x-ai\/grok)/;
const listed = new WeakMap<Priced, Promise<Price | undefined>>();

/** The price in the settings, or else the public one. Undefined for a model that nobody lists, which is not the same as free. */
export async function priceOf(backend: Priced): Promise<Price | undefined> {
  const { price } = backend;
  if (price === "free") return () => 0;
  if (price === undefined) {
    if (!listed.has(backend)) listed.set(backend, listPrice(backend));
    return listed.get(backend);
  }
  const read = price.cached_input ?? price.input * (isClaude(backend) ? USUAL.claudeRead : 1);
  const write = price.cache_write ?? price.input * USUAL.write;
  return ({ input, cached = 0, written = 0, writtenLong = 0, output }) => {
    const perMillion =
      times(input - cached - written, price.input) +
      times(cached, read) +
      times(written - writtenLong, write) +
      times(writtenLong, Math.max(write, price.input * USUAL.longWrite)) +
      times(output, price.output);
    // Rounded up, so that no call is too small to count.
    return Math.min(Number.MAX_SAFE_INTEGER, Number((perMillion + MILLION - 1n) / MILLION));
  };
}

const times = (tokens: number, usd: number) => BigInt(tokens) * BigInt(toNanos(usd));

async function listPrice({ url, model: name }: Priced): Promise<Price | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  // As Gemini lists them.
  const model = name.replace(/^models\//, "");
  const sample = { input_tokens: 1000, output_tokens: 1000 };
  const atProvider = calcPrice(sample, model, { providerApiUrl: url });
  const elsewhere = AS_OPENROUTER_NAMES.test(model) ? { providerId: "openrouter" } : {};
  const found = atProvider ?? calcPrice(sample, model, elsewhere);
  // Behind a proxy only the name is known. That its maker gives the model away says nothing of this host.
  if (!found || (!atProvider && found.total_price === 0)) return undefined;
  const where = atProvider ? { providerApiUrl: url } : elsewhere;
  return ({ input, cached = 0, written = 0, writtenLong = 0, output }) => {
    const usage = {
      input_tokens: input,
      cache_read_tokens: cached,
      cache_write_tokens: written,
      cache_write_1h_tokens: writtenLong,
      output_tokens: output,
    };
    return toNanos((calcPrice(usage, model, where) ?? found).total_price);
  };
}

export function noPriceMessage(model: string, index: number, backend: BackendSettings): string {
  return `No price is known for "${backend.model}", so it cannot be metered and was not called. Set models.${model}.backends[${index}].price to \`free\`, or to { input: N, output: N } in USD per million tokens.`;
}

import type { BackendSettings } from "../config/schema/models.ts";
import { type Nanos, toNanos } from "../core/index.ts";

export interface Tokens {
  readonly input: number;
  /** The part of `input` that the backend read from its cache. */
  readonly cached: number;
  readonly output: number;
}

export type Price = (tokens: Tokens) => Nanos;

const MILLION = 1_000_000n;
const listed = new WeakMap<BackendSettings, Promise<Price | undefined>>();

/** The price in the settings, or else the public one. Undefined for a model that nobody lists, which is not the same as free. */
export async function priceOf(backend: BackendSettings): Promise<Price | undefined> {
  const { price } = backend;
  if (price === "free") return () => 0;
  if (price === undefined) {
    if (!listed.has(backend)) listed.set(backend, listPrice(backend));
    return listed.get(backend);
  }
  return ({ input, cached, output }) => {
    const perMillion =
      times(input - cached, price.input) +
      times(cached, price.cached_input ?? price.input) +
      times(output, price.output);
    // Rounded up, so that no call is too small to count.
    return Math.min(Number.MAX_SAFE_INTEGER, Number((perMillion + MILLION - 1n) / MILLION));
  };
}

const times = (tokens: number, usd: number) => BigInt(tokens) * BigInt(toNanos(usd));

async function listPrice({ url, model }: BackendSettings): Promise<Price | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const sample = { input_tokens: 1000, output_tokens: 1000 };
  const atProvider = calcPrice(sample, model, { providerApiUrl: url });
  const found = atProvider ?? calcPrice(sample, model);
  // Behind a proxy only the name is known. That its maker gives the model away says nothing of this host.
  if (!found || (!atProvider && found.total_price === 0)) return undefined;
  const where = atProvider ? { providerApiUrl: url } : {};
  return ({ input, cached, output }) => {
    const usage = { input_tokens: input, cache_read_tokens: cached, output_tokens: output };
    return toNanos((calcPrice(usage, model, where) ?? found).total_price);
  };
}

export function noPriceMessage(model: string, index: number, backend: BackendSettings): string {
  return `No price is known for "${backend.model}", so it cannot be metered and was not called. Set models.${model}.backends[${index}].price to \`free\`, or to { input: N, output: N } in USD per million tokens.`;
}

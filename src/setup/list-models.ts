import { z } from "zod";
import { parseObject } from "../lib/json/index.ts";
import { request } from "../lib/net/request.ts";
import { endpointOf, headersFor, type Reachable } from "../models/backends.ts";
import { type Cause, complaintOf, errorBodyOf } from "../models/complaints.ts";

const TIMEOUT_MS = 10_000;
const MAX_PAGES = 20;

export const tokenCount = z.int().positive().optional().catch(undefined);

// Each kind of server has its own name for the context length: OpenRouter, vLLM, Groq, Anthropic, llama.cpp.
const listing = z.object({
  data: z
    .array(
      z.object({
        id: z.string(),
        context_length: tokenCount,
        max_model_len: tokenCount,
        context_window: tokenCount,
        max_input_tokens: tokenCount,
        meta: z.object({ n_ctx: tokenCount, n_ctx_train: tokenCount }).optional().catch(undefined),
        lifecycle: z.string().optional().catch(undefined),
      }),
    )
    .nullable(),
  has_more: z.boolean().catch(false),
});

export interface Listed {
  readonly id: string;
  readonly context: number | undefined;
  /** Its provider has said that it will go. */
  readonly isRetiring?: boolean;
}

export interface Listing {
  readonly status: number;
  /** Undefined unless it answered with a list; `cause` is then what its answer means. */
  readonly models?: Listed[];
  readonly cause?: Cause;
}

/** Asks a backend for its models. Rejects if it does not answer. */
export async function listModels(backend: Reachable): Promise<Listing> {
  const models: Listed[] = [];
  const url = new URL(endpointOf(backend, "/models"));
  for (let page = 1; ; page++) {
    const options = { headers: headersFor(backend), signal: AbortSignal.timeout(TIMEOUT_MS) };
    const { statusCode: status, body } = await request(url, options);
    const text = await body.text();
    const parsed = listing.safeParse(parseObject(text, JSON.parse));
    if (status !== 200 || !parsed.success)
      return { status, cause: complaintOf(status, errorBodyOf(text), {}, 0).cause };
    for (const { id, meta, lifecycle = "active", ...sizes } of parsed.data.data ?? []) {
      const context = Object.values(sizes).find(Boolean) ?? meta?.n_ctx ?? meta?.n_ctx_train;
      models.push({ id, context, isRetiring: lifecycle !== "active" });
    }
    if (!parsed.data.has_more || page === MAX_PAGES) return { status, models };
    url.searchParams.set("after_id", models.at(-1)?.id ?? "");
  }
}

/** Ollama adds a tag to a bare name, Google a prefix, and Anthropic a date. */
export const findListed = <Model extends Listed>(models: readonly Model[], name: string): Model | undefined =>
  models.find(({ id }) => id === name) ??
  models.find(({ id }) => id.replace(/^models\/|:latest$|-20\d{6}$/g, "") === name.replace(/^models\//, ""));

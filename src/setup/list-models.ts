import { z } from "zod";
import type { BackendSettings } from "../config/schema/models.ts";
import { request } from "../lib/net/request.ts";
import { endpointOf, headersFor } from "../models/backends.ts";

const TIMEOUT_MS = 10_000;

export const tokenCount = z.int().positive().optional().catch(undefined);

// Each kind of server has its own name for the context length: OpenRouter, vLLM, Groq, llama.cpp.
const listing = z.object({
  data: z
    .array(
      z.object({
        id: z.string(),
        context_length: tokenCount,
        max_model_len: tokenCount,
        context_window: tokenCount,
        meta: z.object({ n_ctx: tokenCount, n_ctx_train: tokenCount }).optional().catch(undefined),
      }),
    )
    .nullable(),
});

export interface Listed {
  readonly id: string;
  readonly context: number | undefined;
}

/** Asks a backend for its models. `models` is undefined unless it answered with a list; rejects if it did not answer. */
export async function listModels(
  backend: Pick<BackendSettings, "url" | "api_key">,
): Promise<{ status: number; models: Listed[] | undefined }> {
  const { statusCode, body } = await request(endpointOf(backend, "/models"), {
    headers: headersFor(backend),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const parsed = listing.safeParse(await body.json().catch(() => undefined));
  if (statusCode !== 200 || !parsed.success) return { status: statusCode, models: undefined };
  const models = (parsed.data.data ?? []).map(({ id, meta, ...sizes }) => ({
    id,
    context: sizes.context_length ?? sizes.max_model_len ?? sizes.context_window ?? meta?.n_ctx ?? meta?.n_ctx_train,
  }));
  return { status: statusCode, models };
}

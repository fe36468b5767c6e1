// Ollama cuts a prompt that does not fit the context that it serves, and answers what is left without a word.
import type { BackendSettings } from "../config/schema/models.ts";
import { objectsOf, parseObject } from "../lib/json/index.ts";
import { request } from "../lib/net/request.ts";
import { countOf } from "./apis/tokens.ts";
import { headersFor } from "./backends.ts";
import { BadAnswer } from "./read-answer.ts";

const ASK_MS = 5000;
/** No server's context is smaller. */
export const LEAST_CONTEXT = 2048;
/** Our estimate of a prompt may be this much above its true size. */
const OVERSHOOT = 1.25;

/** The context that Ollama gives a model which it has loaded. Undefined for any other server. */
export async function servedContext(backend: BackendSettings): Promise<number | undefined> {
  const url = `${backend.url.replace(/(\/v1)?(\?.*)?$/, "")}/api/ps`;
  const text = await request(url, { headers: headersFor(backend), signal: AbortSignal.timeout(ASK_MS) })
    .then(({ body }) => body.text())
    .catch(() => "");
  const names = [backend.model, `${backend.model}:latest`];
  const loaded = objectsOf(parseObject(text)?.models).find(({ name }) => names.includes(String(name)));
  return countOf(loaded?.context_length) || undefined;
}

/**
 * Throws if the prompt was cut. `served` is known only of Ollama itself. Behind a proxy it shows in the `reported` input,
 * which is then just what a context holds, or half of that.
 */
export function refuseCutPrompt(estimate: number, served: number | undefined, reported: number | undefined): void {
  const isShort = reported !== undefined && estimate > reported * OVERSHOOT;
  const round = 2 ** Math.round(Math.log2(reported || 1));
  const isCut = served
    ? estimate > served * (isShort ? 1 : OVERSHOOT)
    : isShort && round >= LEAST_CONTEXT && Math.abs(reported - round) <= 2 && estimate > round * 1.5;
  if (!isCut) return;
  const message = `The prompt of about ${estimate} tokens was cut to fit a context length of ${served ?? round} tokens.`;
  throw new BadAnswer("cut the prompt", { error: { code: "prompt_cut", message } });
}

import type { Context } from "../context.ts";
import { type Listeners, type Outcome, PropylonError, Refusal } from "../core/index.ts";
import { type JsonObject, mapText } from "../lib/json/index.ts";

/** Runs a tool once. What comes back holds no configured secret, and only a refusal is thrown. */
export async function attempt(
  { settings: { redact }, logger }: Pick<Context, "settings" | "logger">,
  run: () => Promise<Outcome>,
): Promise<Outcome> {
  try {
    const outcome = await run();
    if (outcome.kind === "answered") return { ...outcome, result: mapText(outcome.result, redact) };
    if (outcome.kind === "rejected") return { ...outcome, error: mapText(outcome.error, redact) };
    return { ...outcome, detail: redact(outcome.detail) };
  } catch (err) {
    if (err instanceof Refusal)
      throw new Refusal(err.status, err.reason, redact(err.message), mapText(err.details, redact));
    if (err instanceof PropylonError) return { kind: "lost", reason: err.code, detail: redact(err.message) };
    logger.error({ err }, "A tool failed unexpectedly.");
    return {
      kind: "lost",
      reason: "internal_error",
      detail: "The gateway failed while it ran the tool; its log says why.",
    };
  }
}

export function redacting({ settings }: Pick<Context, "settings">, { onProgress, onLog }: Listeners): Listeners {
  const guard = (listener: Listeners["onLog"]) =>
    listener && ((params: JsonObject) => listener(mapText(params, settings.redact)));
  return { onProgress: guard(onProgress), onLog: guard(onLog) };
}

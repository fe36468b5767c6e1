import type { BackendSettings } from "../config/schema/models.ts";
import { type Json, type JsonObject, stringifyJson } from "../lib/json/index.ts";
import { type Complaint, meaningOf } from "./complaints.ts";
import { profileOf, QUIRKS, type Quirk } from "./providers.ts";

/** What a backend takes: its provider's quirks, and what its refusals have shown. */
export interface Habits {
  readonly quirks: readonly Quirk[];
  /** Fields that it does not take, each with the value that it refused. */
  readonly unwanted: readonly string[];
  /** Its context in tokens, once a refusal has named it; and the output that fits beside the refused prompt. */
  readonly context?: number;
  readonly room?: number;
}

/** Without one of these, the answer would be to another question. */
const ESSENTIAL =
  /^(model|messages|input|instructions|system|tools|tool_choice|functions|stream|store|n|stop(_sequences)?|response_format|text|output_config|max_\w*tokens)$/;
const NOT_TAKEN =
  /unknown|unrecognized|unsupported|not supported|does not support|not permitted|extra_forbidden|deprecated|cannot find field/i;

export const firstHabits = (backend: BackendSettings): Habits => ({ quirks: profileOf(backend).quirks, unwanted: [] });

const spelt = (field: string, value: Json | undefined) => `${field} ${stringifyJson(value)}`;

export const withoutUnwanted = (request: JsonObject, { unwanted }: Habits): JsonObject =>
  unwanted.length === 0
    ? request
    : Object.fromEntries(
        Object.entries(request).filter(([key, value]) => ESSENTIAL.test(key) || !unwanted.includes(spelt(key, value))),
      );

/** The habits with which a refused request may pass; undefined when the refusal shows nothing new. */
export function learn(
  habits: Habits,
  complaint: Complaint,
  sent: JsonObject,
  backend: BackendSettings,
): Habits | undefined {
  const { text, context, promptTokens } = complaint;
  if (["wait", "account"].includes(meaningOf(complaint).kind)) return undefined;
  if (complaint.cause === "context") {
    const room = context && promptTokens ? context - promptTokens : 0;
    if (room > 0) return habits.room === undefined ? { ...habits, context, room } : undefined;
    return context && !promptTokens && context !== habits.context ? { ...habits, context } : undefined;
  }
  const quirk = (Object.keys(QUIRKS) as Quirk[]).find((name) => QUIRKS[name]?.test(text));
  // What the operator has set stands.
  if (quirk === "responses_only" ? backend.api : quirk === "max_completion_tokens" && backend.max_tokens_field)
    return undefined;
  if (quirk) return habits.quirks.includes(quirk) ? undefined : { ...habits, quirks: [...habits.quirks, quirk] };

  const named = new Set(NOT_TAKEN.test(text) ? text.match(/\w+/g) : []);
  const fields = Object.keys(sent).filter(
    (key) => named.has(key) && !ESSENTIAL.test(key) && sent[key] !== undefined && backend.body?.[key] === undefined,
  );
  const added = fields.map((key) => spelt(key, sent[key])).filter((one) => !habits.unwanted.includes(one));
  return added.length > 0 ? { ...habits, unwanted: [...habits.unwanted, ...added] } : undefined;
}

const MAX_UNWANTED = 32;
const MAX_UNWANTED_CHARS = 200;

/** As much of them as holds for later calls. */
export const lasting = ({ quirks, unwanted, context }: Habits): Habits => ({
  quirks: quirks.filter((quirk) => quirk !== "stale_reasoning"),
  unwanted: unwanted.filter(({ length }) => length <= MAX_UNWANTED_CHARS).slice(-MAX_UNWANTED),
  context,
});

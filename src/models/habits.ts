import type { BackendSettings } from "../config/schema/models.ts";
import { type Json, type JsonObject, stringifyJson } from "../lib/json/index.ts";
import { type Complaint, meaningOf } from "./complaints.ts";
import { profileOf, QUIRKS, type Quirk } from "./providers.ts";

/** What a backend takes: its provider's quirks, and what its refusals have shown. */
export interface Habits {
  readonly quirks: readonly Quirk[];
  /** Fields that it does not take, each with the value that it refused. */
  readonly unwanted: readonly string[];
  /** Its context in tokens, once a refusal has named it. */
  readonly context?: number;
  /** For one call: the output that fits beside its prompt, or only that there is less room than we thought. */
  readonly room?: number | "less";
}

/** Without one of these, the answer would be to another question. */
const ESSENTIAL =
  /^(model|messages|input|instructions|system|tools|tool_choice|functions|stream|store|n|stop(_sequences)?|response_format|text|output_config|max_\w*tokens)$/;
const NOT_TAKEN =
  /unknown|unrecognized|unsupported|not supported|does not support|not permitted|extra_forbidden|deprecated|cannot find field/i;

const COUNTS_OUTPUT = /output|completion|max_tokens/i;
const ONLY_USAGE = '{"include_usage":true}';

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
  const { text } = complaint;
  if (["wait", "account"].includes(meaningOf(complaint).kind)) return undefined;
  if (complaint.cause === "context") return learnRoom(habits, complaint);
  const quirk = (Object.keys(QUIRKS) as Quirk[]).find((name) => QUIRKS[name]?.test(text));
  // What the operator has set stands.
  if (quirk === "responses_only" ? backend.api : quirk === "max_completion_tokens" && backend.max_tokens_field)
    return undefined;
  if (quirk) return habits.quirks.includes(quirk) ? undefined : { ...habits, quirks: [...habits.quirks, quirk] };

  const field = NOT_TAKEN.test(text) ? fieldNamed(complaint, sent) : undefined;
  if (!field || backend.body?.[field] !== undefined || habits.unwanted.includes(spelt(field, sent[field])))
    return undefined;
  return { ...habits, unwanted: [...habits.unwanted, spelt(field, sent[field])] };
}

function learnRoom(habits: Habits, { text, context, promptTokens }: Complaint): Habits | undefined {
  if (!context || habits.room || !COUNTS_OUTPUT.test(text)) return undefined;
  if (promptTokens) return promptTokens < context ? { ...habits, context, room: context - promptTokens } : undefined;
  return { ...habits, context, room: context === habits.context ? "less" : undefined };
}

function fieldNamed({ text, param }: Complaint, sent: JsonObject): string | undefined {
  const field = (param ?? text)
    .match(/\w+/g)
    ?.find((word) => Object.hasOwn(sent, word) && sent[word] !== undefined && !ESSENTIAL.test(word));
  if (field !== "stream_options") return field;
  // Without it a backend reports no usage, and hidden reasoning would be free. So the client must have had no part in the refusal.
  const { stream_options, ...rest } = sent;
  return stringifyJson(stream_options) === ONLY_USAGE && !stringifyJson(rest).toLowerCase().includes(field)
    ? field
    : undefined;
}

const MAX_UNWANTED = 32;
const MAX_UNWANTED_CHARS = 200;

/** As much of them as holds for later calls. */
export const lasting = ({ quirks, unwanted, context }: Habits): Habits => ({
  quirks: quirks.filter((quirk) => quirk !== "stale_reasoning"),
  unwanted: unwanted.filter(({ length }) => length <= MAX_UNWANTED_CHARS).slice(-MAX_UNWANTED),
  context,
});

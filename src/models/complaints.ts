import type { IncomingHttpHeaders } from "node:http";
import { type JsonObject, objectOf, parseObject, textOf, withDoubles } from "../lib/json/index.ts";

import { QUIRKS } from "./providers.ts";

interface Meaning {
  /** Statuses do not tell: a bad key and an empty account are 400 at some providers, and a spent quota 429 at others. */
  readonly words?: RegExp;
  readonly statuses?: readonly number[];
  /**
   * `verdict`: the request is at fault, and another backend would say so too. `unfit`: another may take it. `wait`: this
   * one will, later. `account`: it takes none until a person has acted. `down`: it has failed.
   */
  readonly kind: "verdict" | "unfit" | "wait" | "account" | "down";
  /** In our words, which hold nothing of the operator's account. `model` is the entry's path in the settings. */
  readonly says?: (model: string, complaint: Complaint) => string;
}

/** Why a backend refuses. The first whose words match counts, and then the first whose status does. */
export const CAUSES = {
  no_credit: {
    words:
      /insufficient.(quota|credit|balance|funds)|credit balance|check your plan and billing|billing.(hard.limit|error)|\bspend(ing)?.limit|usage limits|out of (credits|funds)|more credits|PerDay/i,
    statuses: [402],
    kind: "account",
    says: () => "its account has no credit or quota left",
  },
  bad_key: {
    words: /api.?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).{1,3}api.?key|authentication_error/i,
    statuses: [401],
    kind: "account",
    says: () => "it does not take its `api_key`",
  },
  barred: {
    words:
      /(organization|account).{0,30}(disabled|deactivated|suspended|on hold|must be verified)|location is not supported|unsupported.country|FAILED_PRECONDITION/i,
    kind: "account",
    says: () => "its account may not make this call",
  },
  over_rate_limit: {
    words: /request too large.{0,200}(per min|TPM)/is,
    kind: "unfit",
    says: () => "the prompt is larger than its account may send in a minute",
  },
  rate_limit: { words: /^rate.limit/i, statuses: [429], kind: "wait", says: () => "it is at its rate limit" },
  overloaded: { words: /overloaded/i, statuses: [529], kind: "wait", says: () => "it is overloaded" },
  prompt_cut: {
    words: /^prompt_cut /,
    kind: "unfit",
    says: (model, { context }) =>
      `cuts a prompt that is longer than its context of ${context} tokens. Give it more (for Ollama, with OLLAMA_CONTEXT_LENGTH), and set ${model}.context_length to the same`,
  },
  context: {
    words:
      /context.(length|size|window|limit)|prompt is too long|input is too long|maximum (model|prompt) length|max_model_len|input token count.{0,40}exceeds|reduce the length/i,
    kind: "verdict",
    says: (model, { context }) =>
      `the prompt does not fit its context${context ? ` of ${context} tokens` : ""}. Set ${model}.context_length to what the backend serves, or give the backend more`,
  },
  too_many_tools: {
    words:
      /array too long.*"param":"tools"|maximum number of items.{0,80}tools|tools\W{1,9}maximum number of items|too many tools|tools_limit_exceeded/is,
    kind: "unfit",
    says: () =>
      "it takes fewer tools than the job has. Narrow the caller's `job_tools`, or the request's `tools_allowed`",
  },
  no_tools: {
    words: /does not support tools|support tool use|tools param requires|enable-auto-tool-choice/i,
    kind: "unfit",
    says: () => "it does not call tools. Choose a model that can, or switch that on in its server",
  },
  wrong_api: {
    words: QUIRKS.responses_only,
    kind: "unfit",
    says: () => "this model needs the Responses API. Give the backend `api: responses`",
  },
  output_limit: {
    words: /max_\w*tokens.{0,80}(maximum allowed|too large|less than or equal)|valid range of max_tokens/is,
    kind: "unfit",
    says: (model) => `it cannot write so much in one answer. Lower ${model}.max_output_tokens`,
  },
  no_model: {
    words: /model_not_found|model.{0,80}(does not exist|not found|decommissioned)|not a valid model/i,
    statuses: [404],
    kind: "down",
    says: () => "it has no such model or address. Check its `model`, `url` and `api`",
  },
  refused: { statuses: [400, 413, 422], kind: "verdict" },
  failed: { kind: "down" },
} satisfies Record<string, Meaning>;

export type Cause = keyof typeof CAUSES;

/** A backend's error, be it an HTTP status or an event in a stream. */
export interface Complaint {
  readonly cause: Cause;
  /** Its HTTP status, or the one that an error inside a stream stands for. */
  readonly status: number;
  readonly isInStream: boolean;
  /** As it came, with our secrets blanked out; and its start as text. */
  readonly body: JsonObject;
  readonly text: string;
  /** The backend's own sentence, and its own code if that is a short word or a number. */
  readonly message: string;
  readonly code: string | number | undefined;
  /** The field of the request that it finds fault with, where it says. */
  readonly param: string | undefined;
  readonly retryAfterMs: number | undefined;
  /** The sizes that a refusal of a long prompt names, in tokens. */
  readonly context: number | undefined;
  readonly promptTokens: number | undefined;
}

const MAX_CHARS = 2000;
const MAX_READ = 600;
const QUOTED = /(?<!\w)'[^']*'(?!\w)|`[^`]*`|\\"[^"]*\\"|"param":"[^"]*"/g;
const MEANINGS = Object.entries(CAUSES) as [Cause, Meaning][];
const CONTEXT =
  /context (?:length|size|window)(?: is| of)?(?: only)? \(?(\d+)|> (\d+)(?: maximum|,)|(?:model|prompt) length (?:is|of) (\d+)|tokens allowed \((\d+)/i;
/** vLLM's "at least" is only the least that would not fit. */
const PROMPT =
  /(?<!at least |\d)(\d+) (?:input tokens|in the messages|of text input)|(?:request \(|too long: |context limit: )(\d+)/i;

export const meaningOf = ({ cause }: Pick<Complaint, "cause">): Meaning => CAUSES[cause];

export const isAboutRequest = (complaint: Complaint): boolean =>
  ["verdict", "unfit"].includes(meaningOf(complaint).kind);

/** `status` is 200 for an error inside a stream. */
export function complaintOf(status: number, body: JsonObject, headers: IncomingHttpHeaders, now: number): Complaint {
  const error = typeof body.error === "string" ? { message: body.error } : objectOf(body.error ?? body);
  const given = withDoubles(error.code ?? error.type ?? null);
  const code = typeof given === "number" || /^\w{1,64}$/.test(textOf(given)) ? (given as string | number) : undefined;
  const meant = status === 200 ? statusFor(code, textOf(error.type)) : status;
  // A refusal may quote the request, in which any word can stand. So that is left out, or else comes too late to be read.
  const unquoted = JSON.stringify(error, (key, value) => (key === "input" ? undefined : value));
  const text = `${code ?? ""} ${unquoted}`.slice(0, meant === 429 ? 4 * MAX_CHARS : MAX_READ);
  const retryAfterMs = retryAfterIn(headers, text, now);
  const numberIn = (pattern: RegExp) => Number(pattern.exec(text)?.slice(1).find(Boolean)) || undefined;
  // OpenRouter's own sentence is only that the provider returned an error.
  const message = [error.message, objectOf(error.metadata).raw].map(textOf).filter(Boolean).join(": ") || unquoted;
  return {
    cause: causeOf(meant, text, retryAfterMs !== undefined),
    status: meant,
    isInStream: status === 200,
    body: unquoted.length > 4 * MAX_CHARS ? { error: { message: message.slice(0, MAX_CHARS), code } } : body,
    text,
    message: message.slice(0, MAX_CHARS),
    code,
    param: textOf(error.param).slice(0, 200) || undefined,
    retryAfterMs,
    context: numberIn(CONTEXT),
    promptTokens: numberIn(PROMPT),
  };
}

/** For an error inside a stream. OpenRouter's code is a status. */
function statusFor(code: Complaint["code"], type: string): number {
  if (Number(code) >= 400 && Number(code) < 600) return Number(code);
  return /\b(invalid_|image_)|_policy/.test(`${code} ${type}`) ? 400 : 502;
}

function causeOf(status: number, text: string, namesAWait: boolean): Cause {
  // Gemini words a minute's limit as it does a spent quota, and only a wait, with no day in it, tells them apart.
  if (namesAWait && (status === 429 || status === 503) && !/insufficient_quota|PerDay|too large/i.test(text))
    return status === 429 ? "rate_limit" : "overloaded";
  // What it quotes is the client's, and one client's words must not have a backend passed over for all.
  const own = text.replace(QUOTED, "''");
  const found =
    MEANINGS.find(([, { words, kind }]) => words?.test(kind === "verdict" || kind === "unfit" ? text : own)) ??
    MEANINGS.find(([, { statuses }]) => statuses?.includes(status));
  return found?.[0] ?? "failed";
}

function retryAfterIn(headers: IncomingHttpHeaders, text: string, now: number): number | undefined {
  const header = String(headers["retry-after"]);
  const ms = [
    Number(headers["retry-after-ms"]),
    Number(header) * 1000,
    Date.parse(header) - now,
    Number(/retryDelay\W+([\d.]+)s/.exec(text)?.[1]) * 1000,
  ].find(Number.isFinite);
  return ms === undefined ? undefined : Math.max(0, ms);
}

/** An error's body as one object. Gemini sends a list of them, and a proxy may send a page. */
export function errorBodyOf(text: string): JsonObject {
  const object = parseObject(text) ?? parseObject(text.trim().replace(/^\[(.*)\]$/s, "$1"));
  return object ?? { error: { message: text, type: "backend_error" } };
}

/** Continues the sentence "The backend…". */
export function describe(complaint: Complaint, model: string): string {
  const why = meaningOf(complaint).says?.(`models.${model}`, complaint);
  if (why && complaint.cause === "prompt_cut") return why;
  return `${complaint.isInStream ? "reported an error" : `answered ${complaint.status}`}${why ? `: ${why}` : ""}`;
}

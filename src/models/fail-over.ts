import { backOff, sleep } from "../lib/async/index.ts";
import { askBackend } from "./ask-backend.ts";
import type { Failed } from "./attempt.ts";
import { type Complaint, meaningOf } from "./complaints.ts";
import type { CallParts, ModelCall, PricedBackend } from "./model-call.ts";
import { type ModelError, type ModelReply, STOPPED } from "./models.ts";

/** For a backend that does not say how long to wait. */
const WAIT = { firstMs: 1000, longestMs: 60_000, times: 8 };
/** A turn outside a job has no deadline of its own. */
const STANDING_MS = 600_000;

type Failures = Map<PricedBackend, Failed>;

/** Tries the backends in turn. When they ask for a pause and none can answer, an agent's call waits while its job has time. */
export async function failOver(parts: CallParts, call: ModelCall): Promise<ModelReply> {
  const { clock, backends } = parts;
  const { grant } = call;
  const deadline = clock.now() + (grant.msLeft?.() ?? STANDING_MS);
  const failures: Failures = new Map();
  let unfit: Error | undefined;

  for (let round = 1, open = backends.inOrder(call.backends); ; round++) {
    for (const entry of open) {
      const outcome = await askBackend(parts, call, entry);
      if (outcome.kind === "unfit") unfit ??= outcome.error;
      else if (outcome.kind !== "failed") return outcome;
      // A spare's verdict does not speak for a backend that has only asked us to wait.
      else if (outcome.complaint && kindOf(outcome) === "verdict" && waitingIn(failures, entry).length === 0)
        return passOn(call, entry, outcome, outcome.complaint);
      else failures.set(entry, outcome);
    }
    if (failures.size === 0) throw unfit;

    const waiting = waitingIn(failures);
    const soonest = Math.min(...waiting.map(([, { complaint }]) => waitOf(complaint, round)));
    if (grant.agent === null || clock.now() + soonest >= deadline) return giveUp(call, failures);
    await sleep(clock, soonest, grant.signal);
    if (grant.signal.aborted) return STOPPED;
    open = waiting.map(([entry]) => entry);
  }
}

const kindOf = ({ complaint }: Failed) => (complaint ? meaningOf(complaint).kind : "down");

const waitingIn = (failures: Failures, but?: PricedBackend) =>
  [...failures].filter(([entry, failure]) => entry !== but && kindOf(failure) === "wait");

function waitOf(complaint: Complaint | undefined, round: number): number {
  const named = complaint?.retryAfterMs;
  if (named === undefined) return round > WAIT.times ? Infinity : backOff(round, WAIT.firstMs, WAIT.longestMs);
  // One that keeps naming a short wait must not be asked, and recorded, a thousand times.
  return Math.max(named, backOff(round, WAIT.firstMs / 8, WAIT.longestMs));
}

const inWords = ({ model }: ModelCall, { backend }: PricedBackend, { detail }: Failed) =>
  `backends[${model.backends.indexOf(backend)}] ${detail}`;

/** The client gets the backend's own words, by which it mends its request, or shortens it. */
function passOn(call: ModelCall, entry: PricedBackend, failure: Failed, complaint: Complaint): ModelError {
  const { api } = call.request;
  const { message, param, cause } = complaint;
  const isContext = cause === "context";
  const status = complaint.status < 500 ? complaint.status : 400;
  // Of its body only these go on, since the rest can name the operator's account. OpenAI's clients know a long prompt by its code.
  const error = {
    message,
    type: "invalid_request_error",
    param,
    code: isContext ? "context_length_exceeded" : complaint.code,
  };
  const hint = isContext ? "" : " An operator can read its words with `propylon jobs show`.";
  return {
    kind: "error",
    status,
    body: api.errorBody(error, status),
    message: `The model's backend refused the call: models.${call.name}.${inWords(call, entry, failure)}.${hint}`,
  };
}

function giveUp(call: ModelCall, failures: Failures): ModelError {
  const all = [...failures.values()];
  const pauses = all.flatMap((failure) => (kindOf(failure) === "wait" && failure.complaint) || []);
  const seconds = Math.ceil(Math.min(...pauses.map(({ retryAfterMs = Infinity }) => retryAfterMs)) / 1000);
  const isAgents = call.grant.agent !== null;
  const kinds = new Set(all.map(kindOf));
  const isFinal = (kinds.has("wait") || kinds.has("account")) && !kinds.has("down");
  const wait =
    seconds < Infinity ? ` It asks for a wait of ${seconds} s${isAgents ? ", past the job's time" : ""}.` : "";
  const details = [...failures].map(([entry, failure]) => inWords(call, entry, failure)).join("; ");
  const message = `No backend of models.${call.name} gave an answer: ${details}.${wait}`;

  function reply(status: number, code: string, headers?: ModelError["headers"]): ModelError {
    const body = call.request.api.errorBody({ message, type: "backend_error", code }, status);
    return { kind: "error", status, body, headers, message, isFinal };
  }
  // An agent would go on trying after a 429 or a 502.
  if (isAgents && isFinal) return reply(403, "unavailable");
  if (pauses.length > 0 && !isAgents) {
    const headers = seconds < Infinity ? { "retry-after": String(seconds) } : undefined;
    return pauses.some(({ cause }) => cause === "rate_limit")
      ? reply(429, "rate_limit", headers)
      : reply(502, "unavailable", headers);
  }
  const [cause] = all.every((failure) => kindOf(failure) === "unfit")
    ? all.map(({ complaint }) => complaint?.cause)
    : [];
  if (cause) return reply(400, cause === "prompt_cut" ? "context_length_exceeded" : cause);
  return reply(502, "unavailable", isFinal ? { "x-should-retry": "false" } : undefined);
}

import type { Facts, JobTerms, Nanos, Owner, RefusalStatus, RpcError, Tool } from "../core/index.ts";
import { digestJson, type JsonObject } from "../lib/json/index.ts";
import { CONNECT, type Target } from "../policy/web-addresses.ts";
import type { Tables } from "../store/tables.ts";

export const WRITE_STATES = [
  "pending",
  "approved",
  "denied",
  "expired",
  "withdrawn",
  "released",
  "dispatching",
  "done",
  "failed",
  "unknown",
] as const;

export type WriteState = (typeof WRITE_STATES)[number];

/** The call as it was asked for, and as it is sent. */
export type StoredCall = {
  readonly args: JsonObject;
  readonly meta?: JsonObject;
  readonly continuation?: JsonObject;
};

/** The rule under which a write was taken in. */
export type RuleNote = {
  /** Its index in `rules`; absent when no rule matched. */
  readonly index?: number;
  readonly when?: string;
  readonly reason?: string;
  readonly approvers?: readonly string[];
  readonly allowances?: boolean;
};

export type StoredAnswer =
  | { readonly kind: "result"; readonly result: JsonObject }
  | { readonly kind: "error"; readonly error: RpcError }
  | { readonly kind: "refusal"; readonly status: RefusalStatus; readonly reason: string; readonly nextStep: string };

/** What was asked for. None of it ever changes, but for its job when another resumes that. */
export interface WriteRequest {
  readonly owner: Owner;
  readonly agent: string | null;
  readonly job: JobTerms | null;
  readonly tool: string;
  readonly server: string;
  readonly address: string;
  /** A digest of the tool's definition and address. */
  readonly pin: string;
  readonly setup?: Tool["setup"];
  readonly call: StoredCall;
  readonly rule: RuleNote;
  /** A digest of the tool and its `once_per` arguments; null where no rule names any. */
  readonly action: string | null;
  /** Who sends it once it is approved: we do, a capability's holder does, or the agent runs it by itself. */
  readonly sender: "gateway" | "holder" | "agent";
  readonly needsApproval: boolean;
  /** Its job resumes one that wrote with this tool, and this may be the same write in other words. */
  readonly mayRepeat?: boolean;
  /** Its job has taken it over from one that it resumes. */
  readonly isCarried?: boolean;
  readonly honoursKey: boolean;
  /** Its job does not wait for a decision on it, and does not withdraw it by ending. */
  readonly outlivesJob?: boolean;
  readonly traceparent?: string;
  /** For whoever decides it: the tool's own description, and the names of its arguments. */
  readonly description?: string;
  readonly takes?: readonly string[];
  /** What it would do, where the tool is ours and can say. Whoever decides it must be shown these. */
  readonly facts?: Facts;
  readonly alwaysAsks?: boolean;
  /** For a connection, or a read that is handed web addresses: the hosts for whose sake a person is asked. */
  readonly hosts?: readonly string[];
  /** Such a read's own rule asks for a person too, so a yes to its hosts is not enough. */
  readonly hasOwnRule?: boolean;
  /** For such a read: every address's host, on which the rules are asked again before it is sent. */
  readonly targets?: readonly Target[];
  /** Set on the requests that one turn of a model made together. */
  readonly turn?: { readonly id: string; readonly place: number };
}

/** One call of a tool that is not known to be a read. Its id is its `approval_id` and its idempotency key. */
export interface Write extends WriteRequest {
  readonly id: string;
  readonly state: WriteState;
  readonly createdAt: number;
  /** For a decision while it is pending; for use once it is approved. */
  readonly deadline: number;
  readonly decidedBy: string | null;
  readonly decidedAt: number | null;
  readonly settledBy: string | null;
  /** When its last attempt ended, or an operator denied or settled it. */
  readonly answeredAt: number | null;
  /** The operators' words on deciding, and on settling. */
  readonly note: string | null;
  readonly settleNote: string | null;
  /** A fixed code for why it is in this state, where that is not plain. */
  readonly reason: string | null;
  /** Attempts to send it, and those of them that may have reached the server. */
  readonly tries: number;
  readonly sends: number;
  readonly charged: Nanos;
  readonly answer: StoredAnswer | null;
  /** It is open, or nobody has received its result. */
  readonly joinable: boolean;
  readonly holdsAction: boolean;
  /** The allowance that approved it. `decidedBy` is then its giver. */
  readonly allowanceId: string | null;
  /** It was asked for with the rest of its turn, and is not sent until its own call comes. */
  readonly isAhead: boolean;
  /** Only in the change that makes it: its row, which is inserted with its first move, or else by `saveDraft`. */
  readonly draft?: Tables["writes"];
}

/** The names of the arguments that it has, or that its tool could have been given. */
export const argumentsOf = ({ call, takes = [] }: WriteRequest): string[] => [
  ...new Set([...Object.keys(call.args), ...takes]),
];

/** A server can have a tool of this name too, but its calls have no `hosts`. */
export const isConnection = ({ tool, hosts }: Pick<WriteRequest, "tool" | "hosts">): boolean =>
  tool === CONNECT && hosts !== undefined;

/** The same for every owner and job that asks one tool to do one thing. */
export const callDigestOf = ({ tool, call }: WriteRequest): string =>
  digestJson([tool, call.args, call.continuation ?? null]).slice(0, 24);

/** Two calls are the same when this is. */
export function fingerprintOf({ owner, job, tool, pin, call }: WriteRequest): string {
  return digestJson([owner.caller, owner.actor, job?.id ?? null, tool, pin, call.args, call.continuation ?? null]);
}

export const TAKEN_BACK = "taken_back";

/** The job whose end is also the write's. */
export const boundingJob = ({ job, outlivesJob }: WriteRequest): JobTerms | null => (outlivesJob ? null : job);

export const isOpen = ({ state }: Write): boolean =>
  state === "pending" || state === "approved" || state === "dispatching";

/** Whether it is open, and has provably never left. */
export const isUnsent = ({ state, sends }: Write): boolean =>
  sends === 0 && (state === "pending" || state === "approved");

/** Whether it has ended in a way that the same call can collect. */
export const hasResult = ({ state, reason }: Write): boolean =>
  state === "done" || state === "failed" || state === "denied" || reason === TAKEN_BACK;

/** Whether the same call is a retry of this one. An ended write's result is old after `retryMs`, and the call is then a new write. */
export function takesRetry(write: Write, now: number, retryMs: number): boolean {
  // Sending these again could do the thing twice, however long ago it was.
  if (isOpen(write) || write.state === "unknown" || write.holdsAction) return write.joinable;
  // One that was decided ahead of its call keeps its answer for that call.
  return write.joinable && (write.isAhead || Math.abs(now - (write.answeredAt ?? 0)) < retryMs);
}

/** Whether an attempt's answer was lost, and none since has shown what became of it. */
export const isInDoubt = ({ sends, answer }: Write): boolean => sends > 0 && answer === null;

/** Whether it waits for an operator to say if it happened. */
export const needsSettling = (write: Write): boolean =>
  write.state === "unknown" || (write.state === "failed" && write.holdsAction);

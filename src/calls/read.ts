import { LogUnwritable } from "../audit/audit-log.ts";
import { type EntryDraft, under } from "../audit/entry.ts";
import type { Budget } from "../budget/budget.ts";
import type { Context } from "../context.ts";
import type { CallAnswer, Grant, Nanos, Outcome } from "../core/index.ts";
import { messageOf, Refusal, stoppedRefusal, toUsd } from "../core/index.ts";
import { msSince } from "../lib/async/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import { merge } from "../lib/merge.ts";
import { attempt } from "../writes/run-tool.ts";

export interface Read {
  readonly grant: Grant;
  readonly entry: EntryDraft & { readonly tool?: string };
  /** What was asked, as the log keeps it. */
  readonly asked: JsonObject;
  readonly price?: Nanos;
  /** It only stops things, so its answer does not wait for a log that cannot be written. */
  readonly stops?: boolean;
  readonly ifWithheld?: string;
  run(): Promise<Outcome>;
}

/** The last three steps for a call that changes nothing: budget, dispatch, record. */
export async function read(
  parts: Context & { budget: Budget },
  { grant, entry, asked, price = 0, stops, ifWithheld, run }: Read,
): Promise<CallAnswer> {
  const { log, clock, budget } = parts;
  const tool = entry.tool ?? "";
  if (price > 0 && !(await budget.chargeWhenFree(grant, tool, price))) throw stoppedRefusal();

  const [chargedAt, startedAt] = [clock.now(), clock.monotonic()];
  const refund = () => log.commitWithRetry((tx) => budget.refund(tx, grant, tool, price, chargedAt));
  const outcome = await attempt(parts, run).catch(async (refusal) => {
    if (price > 0) await refund();
    throw refusal;
  });
  const charged = outcome.kind === "not_sent" ? 0 : price;
  if (charged < price) await refund();

  const draft = {
    duration_ms: msSince(clock, startedAt),
    cost_usd: charged > 0 ? toUsd(charged) : undefined,
    ...entry,
    ...under(grant),
    ...summarise(outcome, grant, asked),
  };
  try {
    if (stops && log.failure) throw log.failure;
    await log.record(draft);
  } catch (error) {
    const hasActed = ifWithheld !== undefined && outcome.kind === "answered";
    if (!(error instanceof LogUnwritable && (stops || hasActed))) throw error;
    void log.commitWithRetry(async (tx) => tx.record(draft));
    if (hasActed) {
      const why = `The answer is withheld, because the audit log cannot be written (${messageOf(error.cause)}).`;
      throw new Refusal("outcome_unknown", "log_unwritable", `${why} ${ifWithheld}`);
    }
  }
  return answerOf(outcome);
}

function summarise(
  outcome: Outcome,
  grant: Grant,
  asked: JsonObject,
): Pick<EntryDraft, "outcome" | "reason" | "content"> {
  if (outcome.kind === "answered")
    return {
      outcome: outcome.result.isError === true ? "error" : "ok",
      content: merge(asked, { result: outcome.result }),
    };
  if (outcome.kind === "rejected") return { outcome: "error", content: { ...asked, error: outcome.error } };
  return { outcome: grant.signal.aborted ? "cancelled" : "unavailable", reason: outcome.reason, content: asked };
}

function answerOf(outcome: Outcome): CallAnswer {
  if (outcome.kind === "answered") return { kind: "result", result: outcome.result, onDelivered: outcome.onDelivered };
  if (outcome.kind === "rejected") return { kind: "error", error: outcome.error };
  const status = outcome.reason.startsWith("result_too_") ? "limit_reached" : "unavailable";
  return { kind: "refusal", refusal: new Refusal(status, outcome.reason, `${outcome.detail} Nothing was changed.`) };
}

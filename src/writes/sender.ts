import { LogUnwritable } from "../audit/audit-log.ts";
import { createCutoff } from "../audit/content.ts";
import type { Tx } from "../audit/run-changes.ts";
import type { Budget } from "../budget/budget.ts";
import type { Context } from "../context.ts";
import { type Listeners, messageOf, Refusal, type Service, type Tool } from "../core/index.ts";
import { Abortable, deferred, msSince } from "../lib/async/index.ts";
import { DAY_MS } from "../lib/text/time.ts";
import type { Policy } from "../policy/policy.ts";
import { repeatExpiry } from "../store/expire.ts";
import { claim, stopOn } from "./claim.ts";
import { conclude, type SendOutcome } from "./conclude.ts";
import { loadLatest } from "./load-write.ts";
import { close, MovedOn } from "./moves.ts";
import { objectionTo } from "./request.ts";
import { attempt } from "./run-tool.ts";
import { sendDue } from "./send-due.ts";
import { forgetOld } from "./upkeep.ts";
import type { Write } from "./write.ts";

/** Sends approved writes: for a caller who waits, and in the background for everyone else. */
export interface Sender extends Service {
  /** Checks an approved write against today's scope, rules and pin, and claims it if it passes. */
  claim(tx: Tx, write: Write, tool: Tool | undefined): Promise<Write>;
  /** Makes one attempt at a claimed write, and records how it ended. Nothing aborts it. */
  send(write: Write, tool: Tool, listeners?: Listeners): Promise<Write>;
}

type Parts = Context & { policy: Policy; budget: Budget; findTool(name: string): Tool | undefined };

export function createSender(parts: Parts): Sender {
  const { store, log, clock, budget, findTool } = parts;
  let inFlight = 0;
  let idle = deferred<void>();
  const neverAborted = new Abortable();
  let stopping = false;

  const claimChecked: Sender["claim"] = async (tx, write, tool) => {
    const objection = objectionTo(parts, write, tool);
    if (objection) return close(tx, write, "withdrawn", objection);
    return claim(tx, write, { budget, processId: store.processId, now: clock.now(), price: tool?.price ?? 0 });
  };

  /** A server that is restarting can keep a claimed write waiting for seconds, in which a freeze or a cancel must still hold. */
  async function recheck(write: Write) {
    const stop = await stopOn(store.read, write, clock.now()).catch(() => "internal_error");
    const reason = stop ?? objectionTo(parts, write, findTool(write.tool))?.reason;
    if (reason === undefined) return undefined;
    return { kind: "not_sent", reason, detail: "It was stopped while it waited for its server." } as const;
  }

  async function dispatch(write: Write, tool: Tool, listeners: Listeners | undefined): Promise<Write> {
    const { owner, agent, job, traceparent, call } = write;
    const grant = { owner, agent, job, traceparent, signal: neverAborted };
    const startedAt = clock.monotonic();
    const ended: SendOutcome = stopping
      ? { kind: "not_sent", reason: "gateway_stopping", detail: "The gateway is stopping." }
      : await attempt(parts, () =>
          tool.run({
            name: tool.name,
            grant,
            idempotencyKey: write.id,
            recheck: () => recheck(write),
            args: call.args,
            meta: call.meta,
            continuation: call.continuation,
            onProgress: listeners?.onProgress,
            onLog: listeners?.onLog,
          }),
        ).catch(({ status, reason, message }: Refusal) => ({
          kind: "refused" as const,
          status,
          reason,
          nextStep: message,
        }));
    const durationMs = msSince(clock, startedAt);
    const record = (tx: Tx) => conclude(tx, write, ended, { budget, now: clock.now(), durationMs });
    const concluded = await log.commit(record).catch((error) => {
      // Another replica took us for dead and recovered it, and its word stands.
      // If that cannot be read now, its caller waits for it as for any write that is under way.
      if (error instanceof MovedOn) return loadLatest(parts, write).catch(() => write);
      if (!(error instanceof LogUnwritable)) throw error;
      // The outcome waits for the disk, and its caller need not.
      log.commitWithRetry(record).then(worker.wake, () => {});
      const words = `It was sent, and the audit log cannot take its outcome (${messageOf(error.cause)}). Once an operator has mended that, approval_check gives the result.`;
      throw new Refusal("outcome_unknown", "log_unwritable", words, { approval_id: write.id });
    });
    if (concluded.state === "approved") worker.wake();
    return concluded;
  }

  function track<T>(work: Promise<T>): Promise<T> {
    const forget = () => --inFlight === 0 && idle.resolve();
    if (inFlight++ === 0) idle = deferred();
    work.then(forget, forget);
    return work;
  }

  const send: Sender["send"] = (write, tool, listeners) => track(dispatch(write, tool, listeners));

  const worker = sendDue(parts, claimChecked, send);
  // Never within a day of its deadline, so that its caller can still collect the result.
  const cutoff = createCutoff(parts, DAY_MS);
  const tidy = repeatExpiry(parts, {
    name: "forget old writes",
    everyMs: 600_000,
    run: (stopped) => forgetOld(parts, cutoff(), stopped),
  });

  return {
    claim: claimChecked,
    send,
    async start() {
      await worker.start();
      void tidy.start();
    },
    async stop() {
      stopping = true;
      await Promise.all([worker.stop(), tidy.stop()]);
      while (inFlight > 0) await idle.promise;
    },
  };
}

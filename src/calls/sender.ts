import { setMaxListeners } from "node:events";
import { LogUnwritable, type Tx } from "../audit/audit-log.ts";
import type { Ground } from "../audit/ground.ts";
import type { Budget } from "../budget/budget.ts";
import { messageOf } from "../contracts/errors.ts";
import type { Service } from "../contracts/health.ts";
import { admits } from "../contracts/names.ts";
import { Refusal } from "../contracts/refusal.ts";
import type { Listeners, Tool } from "../contracts/tool-source.ts";
import type { Policy } from "../policy/policy.ts";
import { inScope } from "../policy/scope.ts";
import { repeat } from "../store/repeat.ts";
import { claim } from "../writes/claim.ts";
import { type Attempt, conclude } from "../writes/conclude.ts";
import { readFreeze } from "../writes/freeze.ts";
import { close, DUE_TOPIC, type Objection } from "../writes/moves.ts";
import { findWrite, isInFlight } from "../writes/rows.ts";
import { expireLapsed, forgetOld, recoverOrphans } from "../writes/upkeep.ts";
import type { Write } from "../writes/write.ts";
import { attempt } from "./attempt.ts";
import { type Catalog, pinOf } from "./catalog.ts";
import { actionOf } from "./write-request.ts";

/** Sends approved writes: for a caller who waits, and in the background for everyone else. */
export interface Sender extends Service {
  /** Checks an approved write against today's scope, rules and pin, and claims it if it passes. */
  claim(tx: Tx, write: Write, tool: Tool | undefined): Promise<Write>;
  /** Makes one attempt at a claimed write, and records how it ended. Nothing aborts it. */
  send(write: Write, tool: Tool, listeners?: Listeners): Promise<Write>;
}

type Parts = Ground & { policy: Policy; budget: Budget; catalog: Catalog };

export function createSender(parts: Parts): Sender {
  const { store, log, clock, logger, settings, policy, budget, catalog } = parts;
  const inFlight = new Set<Promise<unknown>>();
  const neverAborted = new AbortController().signal;
  setMaxListeners(0, neverAborted);
  let stopping = false;

  function objectionTo(write: Write, tool: Tool | undefined): Objection | undefined {
    const changed = (status: Objection["status"], reason: string, what: string) => ({
      status,
      reason,
      nextStep: `${what} since this call was asked for, so it was not sent.`,
    });
    if (!tool || !inScope(settings.current, write, tool))
      return changed("denied", "unknown_tool", "The tool has been taken away");
    if (pinOf(tool) !== write.pin)
      return changed("approval_rejected", "tool_changed", "The tool's definition or its server's address has changed");
    // A resend is safe only while the key still reaches the server.
    if (write.sends > 0 && !tool.honoursKey)
      return changed("approval_rejected", "tool_changed", "The server's idempotency setting has changed");
    const ruling = policy.decide(write.owner, tool, write.call.args);
    const { verdict, rule } = ruling;
    if (verdict === "deny") return changed("denied", "rule", "A rule has come to deny it");
    if (verdict === "approve" && !(write.decidedBy !== null && admits(rule?.approvers ?? ["*"], write.decidedBy))) {
      return changed("approval_rejected", "approvers_changed", "The rule on who must approve it has changed");
    }
    if (ruling.oncePer && write.sends === 0 && actionOf(tool, write.call.args, ruling) !== write.action)
      return changed("approval_rejected", "once_per_changed", "The rule on what happens only once has changed");
    return undefined;
  }

  const claimChecked: Sender["claim"] = async (tx, write, tool) => {
    const objection = objectionTo(write, tool);
    if (objection) return close(tx, write, "withdrawn", objection);
    return claim(tx, write, { budget, processId: store.processId, now: clock.now(), price: tool?.price ?? 0 });
  };

  async function dispatch(write: Write, tool: Tool, listeners: Listeners | undefined): Promise<Write> {
    const { owner, agent, job, traceparent } = write;
    const grant = { owner, agent, job, traceparent, signal: neverAborted };
    const startedAt = clock.now();
    const ended: Attempt = stopping
      ? { kind: "not_sent", reason: "gateway_stopping", detail: "The gateway is stopping." }
      : await attempt(parts, () =>
          tool.run({ name: tool.name, grant, idempotencyKey: write.id, ...write.call, ...listeners }),
        ).catch(({ status, reason, message }: Refusal) => ({
          kind: "refused" as const,
          status,
          reason,
          nextStep: message,
        }));
    const durationMs = clock.now() - startedAt;
    const record = async (tx: Tx) => {
      // Another replica took us for dead and recovered it. Its word stands.
      if (!(await isInFlight(tx.db, write))) return (await findWrite(tx.db, "id", write.id)) ?? write;
      return conclude(tx, write, ended, { budget, now: clock.now(), durationMs });
    };
    const concluded = await log.commit(record).catch((error) => {
      if (!(error instanceof LogUnwritable)) throw error;
      // The outcome waits for the disk, and its caller need not.
      log.insist(record).then(worker.wake, () => {});
      const words = `It was sent, and the audit log cannot take its outcome (${messageOf(error.cause)}). Once an operator has mended that, approval_check gives the result.`;
      throw new Refusal("outcome_unknown", "log_unwritable", words, { approval_id: write.id });
    });
    if (concluded.state === "approved") worker.wake();
    return concluded;
  }

  function track<T>(work: Promise<T>): Promise<T> {
    const forget = () => inFlight.delete(work);
    inFlight.add(work);
    work.then(forget, forget);
    return work;
  }

  const send: Sender["send"] = (write, tool, listeners) => track(dispatch(write, tool, listeners));

  async function sendIfDue(id: string): Promise<void> {
    const claimed = await log.commit(async (tx) => {
      const write = await findWrite(tx.db, "id", id);
      if (write?.state !== "approved") return undefined;
      const tool = catalog.find(write.tool);
      return { write: await claimChecked(tx, write, tool), tool };
    });
    // Not awaited: one slow server must not hold up another's writes.
    if (claimed?.tool && claimed.write.state === "dispatching") {
      send(claimed.write, claimed.tool).catch((err) =>
        logger.error({ err, approval_id: id }, "Could not record how a write ended."),
      );
    }
  }

  let callOffWake = () => {};
  const worker = repeat(parts, {
    name: "send approved writes",
    topic: DUE_TOPIC,
    everyMs: 1000,
    async run() {
      if (log.failure) return;
      await recoverOrphans(parts);
      await expireLapsed(parts);
      const approved = await store.read
        .selectFrom("writes")
        .select(["id", "due_at"])
        .where("state", "=", "approved")
        .where("sender", "=", "gateway")
        .execute();
      if (approved.length === 0 || (await readFreeze(store.read))) return;
      const now = clock.now();
      await Promise.all(approved.filter(({ due_at }) => due_at <= now).map(({ id }) => sendIfDue(id)));
      const next = approved.reduce(
        (soonest, { due_at }) => (due_at > now ? Math.min(soonest, due_at) : soonest),
        now + 1000,
      );
      callOffWake();
      callOffWake = clock.after(next - clock.now(), worker.wake);
    },
  });
  const tidy = repeat(parts, {
    name: "forget old writes",
    everyMs: 3_600_000,
    run: (stopped) => forgetOld(parts, stopped),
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
      callOffWake();
      while (inFlight.size > 0) await Promise.allSettled(inFlight);
    },
  };
}

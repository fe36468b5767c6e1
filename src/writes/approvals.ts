import { LogUnwritable } from "../audit/audit-log.ts";
import type { Change, Tx } from "../audit/run-changes.ts";
import type { Context } from "../context.ts";
import { type Operator, PropylonError } from "../core/index.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { DAY_MS } from "../lib/text/time.ts";
import { admits } from "../lib/text/wildcard.ts";
import { writeFact } from "../store/facts.ts";
import type { Db } from "../store/store.ts";
import { hashCapability, mintCapability } from "./capability.ts";
import { countWaiting, findRunSince, findWrites, type WriteFilter, type WritePage } from "./find-writes.ts";
import { FREEZE_FACT, FREEZE_TOPIC, type Freeze, readFreeze, startFreeze } from "./freeze.ts";
import { about, DUE_TOPIC, move, withdraw } from "./moves.ts";
import { findWrite, fromRow } from "./rows.ts";
import { needsSettling, type StoredAnswer, type Write } from "./write.ts";

/** The ledger as operators and jobs see it. A decision throws a `PropylonError`: `not_found`, `forbidden` or `conflict`. */
export interface Approvals {
  get(id: string): Promise<Write | undefined>;
  page(filter: WriteFilter): Promise<WritePage>;
  /** A page's writes all at once, where they are known to be few. */
  list(filter: WriteFilter): Promise<Write[]>;
  /** Another write of the same call that has, or may have, taken effect in the last day. */
  recentRunOf(write: Write): Promise<Write | undefined>;
  countWaiting(): Promise<number>;
  /** `via` says how the decision came, for the record. The capability, where the rule asks for one, is shown this once. */
  approve(
    id: string,
    by: Operator,
    how: { via: string; note?: string },
  ): Promise<{ write: Write; capability?: string }>;
  deny(id: string, by: Operator, how: { via: string; note?: string }): Promise<Write>;
  settle(id: string, by: Operator, how: { as: "done" | "not-done"; note?: string }): Promise<Write>;
  /** Withdraws what a job has asked for and not yet sent. It belongs in the change that ends the job, before `job.ended`. */
  withdrawJob(tx: Tx, jobId: string): Promise<void>;
  frozen(db: Db): Promise<Freeze | undefined>;
  freeze(by: Operator, note?: string): Promise<Freeze>;
  unfreeze(by: Operator): Promise<void>;
}

export function mayDecide(write: Write, { name, role }: Operator): boolean {
  return role !== "auditor" && admits(write.rule.approvers ?? ["*"], name);
}

export function createApprovals({ store, log, clock, settings }: Context): Approvals {
  let unrecordedFreeze: Freeze | undefined;

  async function existing(db: Db, id: string): Promise<Write> {
    const write = await findWrite(db, "id", id);
    if (!write)
      throw new PropylonError("not_found", "There is no approval with that id. `propylon approvals list` shows them.");
    return write;
  }

  async function decidable(db: Db, id: string, by: Operator): Promise<Write> {
    const write = await existing(db, id);
    if (!mayDecide(write, by)) throw notTheirs(write, by);
    if (write.state !== "pending")
      throw new PropylonError("conflict", `This request is already ${write.state}, and stays so.`);
    if (write.deadline <= clock.now())
      throw new PropylonError("conflict", "This request has expired. Its caller can ask again.");
    return write;
  }

  function decide(
    tx: Tx,
    write: Write,
    outcome: "approved" | "denied",
    by: Operator,
    how: { via: string; note?: string },
  ) {
    const { via, note } = how;
    tx.record({
      event: "approval.decided",
      ...about(write),
      operator: by.name,
      outcome,
      via,
      content: note ? { note } : undefined,
    });
    return { decided_by: by.name, decided_at: clock.now(), note: note ? JSON.stringify(settings.redact(note)) : null };
  }

  /** A stop holds even while the log is unwritable: it then waits ahead of every other change, and this returns undefined. */
  async function stop<T>(change: Change<T>, onceRecorded?: () => void): Promise<T | undefined> {
    try {
      return await log.commit(change);
    } catch (error) {
      if (!(error instanceof LogUnwritable)) throw error;
      log.commitWithRetry(change).then(onceRecorded, () => {});
      return undefined;
    }
  }

  return {
    get: (id) => findWrite(store.read, "id", id),

    page: (filter) => findWrites(store.read, filter),

    async list(filter) {
      const all: Write[] = [];
      for await (const write of (await findWrites(store.read, filter)).writes) all.push(write);
      return all;
    },

    recentRunOf: (write) => findRunSince(store.read, write, clock.now() - DAY_MS),

    countWaiting: () => countWaiting(store.read),

    approve: (id, by, how) =>
      log.commit(async (tx) => {
        const write = await decidable(tx.db, id, by);
        const capability = write.sender === "holder" ? mintCapability() : undefined;
        const deadline = Math.round(clock.now() + settings.current.approvals.use_seconds * 1000);
        const columns = {
          ...decide(tx, write, "approved", by, how),
          deadline,
          capability_hash: capability ? hashCapability(capability) : null,
        };
        tx.announce(DUE_TOPIC);
        return { write: await move(tx, write, "approved", columns), capability };
      }),

    async deny(id, by, how) {
      const pending = await decidable(store.read, id, by);
      const denied = await stop(async (tx) => {
        const write = await decidable(tx.db, id, by);
        return move(tx, write, "denied", { ...decide(tx, write, "denied", by, how), answered_at: clock.now() });
      });
      return (
        denied ?? { ...pending, state: "denied", decidedBy: by.name, decidedAt: clock.now(), note: how.note ?? null }
      );
    },

    settle: (id, by, { as, note }) =>
      log.commit(async (tx) => {
        const write = await existing(tx.db, id);
        // An admin always may, or an action would stay held for good once its approvers had left.
        if (by.role !== "admin" && !mayDecide(write, by)) throw notTheirs(write, by);
        if (!needsSettling(write))
          throw new PropylonError("conflict", `This write is ${write.state}, so there is nothing to settle.`);
        tx.record({
          event: "write.settled",
          ...about(write),
          operator: by.name,
          outcome: as,
          content: note ? { note } : undefined,
        });
        const settled = {
          settled_by: by.name,
          answer: stringifyJson(SETTLED[as]),
          answered_at: clock.now(),
          ...(note && { settle_note: JSON.stringify(settings.redact(note)) }),
        };
        if (as === "done") return move(tx, write, "done", { ...settled, reason: "settled_done" });
        return move(tx, write, "failed", { ...settled, reason: "settled_not_done", joinable: null, held_action: null });
      }),

    async withdrawJob(tx, jobId) {
      // One that has been sent is seen through, resends included: only they can tell whether it happened.
      const unsent = tx.db.selectFrom("writes").selectAll().where("job_id", "=", jobId).where("sends", "=", 0);
      for (const write of (await unsent.execute()).map(fromRow)) {
        const isWaiting = write.state === "pending" || write.state === "approved";
        if (isWaiting && !write.outlivesJob) await withdraw(tx, write, "job_ended");
      }
    },

    frozen: async (db) => (await readFreeze(db)) ?? unrecordedFreeze,

    async freeze(by, note) {
      const freeze = { by: by.name, since: clock.now(), note };
      const recorded = await stop(
        (tx) => startFreeze(tx, freeze),
        () => {
          unrecordedFreeze = undefined;
        },
      );
      if (!recorded) unrecordedFreeze ??= freeze;
      return recorded ?? freeze;
    },

    unfreeze: (by) =>
      log.commit(async (tx) => {
        if (!(await readFreeze(tx.db))) return;
        await writeFact(tx.db, FREEZE_FACT, undefined);
        tx.record({ event: "gateway.unfrozen", operator: by.name });
        tx.announce(FREEZE_TOPIC);
        tx.announce(DUE_TOPIC);
      }),
  };
}

function notTheirs(write: Write, by: Operator): PropylonError {
  const why =
    by.role === "auditor" ? "an auditor only reads" : `its rule leaves that to ${write.rule.approvers?.join(", ")}`;
  return new PropylonError("forbidden", `${by.name} may not decide this request: ${why}.`);
}

const SETTLED: Record<"done" | "not-done", StoredAnswer> = {
  done: {
    kind: "refusal",
    status: "approval_rejected",
    reason: "action_already_applied",
    nextStep: "An operator has confirmed that this call took effect. Its result was lost, and it was not sent again.",
  },
  "not-done": {
    kind: "refusal",
    status: "unavailable",
    reason: "settled_not_done",
    nextStep:
      "An operator has confirmed that this call did not take effect. Call the tool again if it is still wanted.",
  },
};

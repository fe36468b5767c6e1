import type { Tx } from "../audit/run-changes.ts";
import { Refusal } from "../core/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import type { Db } from "../store/store.ts";
import { DUE_TOPIC } from "./moves.ts";
import { findWrite, updateWrites } from "./rows.ts";
import type { Write } from "./write.ts";

export interface Freeze {
  readonly by: string;
  readonly since: number;
  readonly note?: string;
}

/** Announced when the freeze is switched on or off. */
export const FREEZE_TOPIC = "freeze";

const FREEZE_FACT = "freeze";

export const readFreeze = (db: Db) => readFact<Freeze>(db, FREEZE_FACT);

export const frozenRefusal = () =>
  new Refusal(
    "denied",
    "frozen",
    "An operator has frozen all writes, so nothing was changed. Reads still work. Try again after the freeze.",
  );

/** A resend is not among them: its server remembers a key only for so long. */
const waitsOutFreeze = (write: Write, { since }: Freeze) =>
  write.state === "approved" && write.needsApproval && write.sends === 0 && write.deadline > since;

/** Whether its time has run out. That of an approval stands still during a freeze, and until its call has come. */
export async function isLapsed(db: Db, write: Write, now: number): Promise<boolean> {
  if (!(write.state === "pending" || write.state === "approved") || write.deadline > now) return false;
  if (write.state === "approved" && write.isAhead) return false;
  const freeze = await readFreeze(db);
  return !(freeze && waitsOutFreeze(write, freeze));
}

/** Lifts the freeze, and gives each approval back the time that it spent frozen. */
export async function endFreeze(tx: Tx, by: string, now: number): Promise<void> {
  const freeze = await readFreeze(tx.db);
  if (!freeze) return;
  for (const { id } of await tx.db.selectFrom("writes").select("id").where("state", "=", "approved").execute()) {
    const write = await findWrite(tx.db, "id", id);
    if (!write || !waitsOutFreeze(write, freeze)) continue;
    const frozenMs = Math.max(0, now - Math.max(freeze.since, write.decidedAt ?? 0));
    await updateWrites(tx.db, { deadline: Math.round(write.deadline + frozenMs), reason: null }, { id });
  }
  await writeFact(tx.db, FREEZE_FACT, undefined);
  tx.record({ event: "gateway.unfrozen", operator: by });
  tx.announce(FREEZE_TOPIC);
  tx.announce(DUE_TOPIC);
}

/** Returns the freeze that is in force, which is an earlier one if there was one. */
export async function startFreeze(tx: Tx, freeze: Freeze): Promise<Freeze> {
  const earlier = await readFreeze(tx.db);
  if (earlier) return earlier;
  await writeFact(tx.db, FREEZE_FACT, freeze);
  tx.record({ event: "gateway.frozen", operator: freeze.by, content: freeze.note ? { note: freeze.note } : undefined });
  tx.announce(FREEZE_TOPIC);
  return freeze;
}

import type { Tx } from "../audit/run-changes.ts";
import { Refusal } from "../core/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import type { Db } from "../store/store.ts";

export interface Freeze {
  readonly by: string;
  readonly since: number;
  readonly note?: string;
}

/** Announced when the freeze is switched on or off. */
export const FREEZE_TOPIC = "freeze";

export const FREEZE_FACT = "freeze";

export const readFreeze = (db: Db) => readFact<Freeze>(db, FREEZE_FACT);

export const frozenRefusal = () =>
  new Refusal(
    "denied",
    "frozen",
    "An operator has frozen all writes, so nothing was changed. Reads still work. Try again after the freeze.",
  );

/** Returns the freeze that is in force, which is an earlier one if there was one. */
export async function startFreeze(tx: Tx, freeze: Freeze): Promise<Freeze> {
  const earlier = await readFreeze(tx.db);
  if (earlier) return earlier;
  await writeFact(tx.db, FREEZE_FACT, freeze);
  tx.record({ event: "gateway.frozen", operator: freeze.by, content: freeze.note ? { note: freeze.note } : undefined });
  tx.announce(FREEZE_TOPIC);
  return freeze;
}

import type { Tx } from "../audit/audit-log.ts";
import { startFreeze } from "./freeze.ts";
import { markUnknown } from "./moves.ts";
import { findWrite, fromRow } from "./rows.ts";

/**
 * The world has moved on since any backup: whatever was approved in it may have been sent since.
 * So each such write becomes unknown, holding its action if no other has it, and the gateway starts frozen.
 */
export async function afterRestore(tx: Tx): Promise<void> {
  await startFreeze(tx, {
    by: "restore",
    since: Date.now(),
    note: "Restored from a backup. Settle the unknown writes, then unfreeze.",
  });
  const warning =
    "This request comes from a backup, and may have been approved and carried out since. Look before you approve it.";
  await tx.db
    .updateTable("writes")
    .set({ reason: "restored", note: JSON.stringify(warning) })
    .where("state", "=", "pending")
    .execute();
  const rows = await tx.db.selectFrom("writes").selectAll().where("state", "in", ["approved", "dispatching"]).execute();
  for (const write of rows.map(fromRow)) {
    const free = write.action !== null && !(await findWrite(tx.db, "held_action", write.action));
    await markUnknown(tx, write, "restored", { process: null, ...(free && { held_action: write.action }) });
  }
}

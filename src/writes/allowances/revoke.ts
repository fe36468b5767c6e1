import { under } from "../../audit/entry.ts";
import type { Tx } from "../../audit/run-changes.ts";
import type { Owner } from "../../core/index.ts";
import { withdraw } from "../moves.ts";
import { fromRow } from "../rows.ts";
import { type Allowance, findAllowances } from "./allowance.ts";

/** Ends an allowance, and withdraws what it has approved that is not yet sent. */
export async function revoke(tx: Tx, allowance: Allowance, by: string, now: number): Promise<Allowance> {
  const { id, tool } = allowance;
  if (allowance.revokedBy !== null) return allowance;
  const endsAt = Math.min(Math.round(now), allowance.endsAt ?? Infinity);
  await tx.db.updateTable("allowances").set({ revoked_by: by, ends_at: endsAt }).where("id", "=", id).execute();
  tx.record({ event: "allowance.revoked", ...under(allowance), tool, allowance_id: id, operator: by });
  const unsent = tx.db.selectFrom("writes").selectAll().where("state", "=", "approved").where("sends", "=", 0);
  for (const row of await unsent.where("allowance_id", "=", id).execute())
    await withdraw(tx, fromRow(row), "allowance_revoked");
  return { ...allowance, revokedBy: by, endsAt };
}

/** A backup cannot know which have been revoked since it was made. */
export async function revokeAll(tx: Tx, now: number): Promise<void> {
  for (const allowance of await findAllowances(tx.db, {}, now)) await revoke(tx, allowance, "restore", now);
}

export async function revokeForSchedule(tx: Tx, id: string, owner: Owner, now: number): Promise<void> {
  for (const allowance of await findAllowances(tx.db, { owner }, now))
    if (allowance.schedule?.id === id) await revoke(tx, allowance, "schedule", now);
}

export async function endWithJob({ db }: Tx, jobId: string, now: number): Promise<void> {
  const open = db.updateTable("allowances").where("job_id", "=", jobId).where("ends_at", ">", Math.round(now));
  await open.set({ ends_at: Math.round(now) }).execute();
}

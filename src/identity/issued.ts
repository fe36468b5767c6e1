import type { Tx } from "../audit/run-changes.ts";
import type { Tables } from "../store/tables.ts";
import { fieldsOf } from "./credential.ts";

type Row = Tables["credentials"];

const about = (row: Row) => ({ ...fieldsOf(row), kind: row.kind });

export async function issue(tx: Tx, row: Row): Promise<void> {
  await tx.db.insertInto("credentials").values(row).execute();
  const content = { name: JSON.parse(row.name) };
  tx.record({ event: "token.created", ...about(row), operator: row.created_by ?? undefined, content });
}

/** Ends a token or a grant. One that has ended already is left as it is. */
export async function revoke(
  tx: Tx,
  id: string,
  now: number,
  why: { operator: string } | { reason: string },
): Promise<void> {
  const row = await tx.db
    .updateTable("credentials")
    .set({ revoked_at: now })
    .where("id", "=", id)
    .where("revoked_at", "is", null)
    .returningAll()
    .executeTakeFirst();
  if (row) tx.record({ event: "token.revoked", ...about(row), ...why });
}

/** For a restore, since any of them may have been revoked after the backup. Returns how many tokens and grants it ended. */
export async function revokeEverythingIssued(tx: Tx, now: number): Promise<number> {
  const live = await tx.db.selectFrom("credentials").select("id").where("revoked_at", "is", null).execute();
  for (const { id } of live) await revoke(tx, id, now, { reason: "restored" });
  await tx.db.deleteFrom("console_sessions").execute();
  // A client's registration grants nothing, and without it the client could not ask for consent again.
  await tx.db.deleteFrom("oauth_records").where("model", "!=", "Client").execute();
  return live.length;
}

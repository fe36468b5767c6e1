import type { Kysely, SchemaModule } from "kysely";

type Tables = {
  writes: Record<"id" | "note" | "settle_note", string | null> &
    Record<"created_at" | "decided_at" | "answered_at", number>;
  pins: Record<"name" | "first_name", string>;
  audit_entries: Record<"event" | "leaf", string>;
};

export async function up(schema: SchemaModule, database: unknown): Promise<void> {
  const db = database as Kysely<Tables>;
  await schema.alterTable("writes").addColumn("answered_at", "bigint").execute();
  await schema.alterTable("writes").addColumn("call_digest", "text").execute();
  await schema.alterTable("writes").addColumn("settle_note", "text").execute();
  await schema
    .createIndex("writes_by_call")
    .on("writes")
    .columns(["call_digest", "answered_at"])
    .where("answered_at", "is not", null)
    .execute();
  await schema.alterTable("pins").addColumn("first_name", "text").execute();

  await db
    .updateTable("pins")
    .set((row) => ({ first_name: row.ref("name") }))
    .execute();
  await db
    .updateTable("writes")
    .set(({ fn }) => ({ answered_at: fn.coalesce("decided_at", "created_at") }))
    .execute();
  // Format 8 wrote a settler's note over the approver's, which only the log still has.
  for (const { leaf } of await db
    .selectFrom("audit_entries")
    .select("leaf")
    .where("event", "=", "write.settled")
    .execute()) {
    const { approval_id, content_hash } = JSON.parse(leaf);
    if (!content_hash) continue;
    await db
      .updateTable("writes")
      .set((row) => ({ settle_note: row.ref("note"), note: null }))
      .where("id", "=", approval_id)
      .where("note", "is not", null)
      .execute();
  }
}

import { type Kysely, type SchemaModule, sql } from "kysely";
import { digestJson, objectOf, parseJson } from "../../lib/json/index.ts";

export async function up(schema: SchemaModule, database: unknown): Promise<void> {
  const db = database as Kysely<unknown>;
  await schema.alterTable("writes").addColumn("answered_at", "bigint").execute();
  await schema.alterTable("writes").addColumn("call_digest", "text").execute();
  await schema.alterTable("writes").addColumn("settle_note", "text").execute();
  // Time first, so that entries land on one page. Led by the digest, each write would dirty another, at a tenth of its cost.
  await schema
    .createIndex("writes_by_answer")
    .on("writes")
    .columns(["answered_at", "call_digest"])
    .where("answered_at", "is not", null)
    .execute();
  await schema.alterTable("pins").addColumn("first_name", "text").execute();

  await sql`update pins set first_name = name`.execute(db);
  await sql`update writes set answered_at = coalesce(decided_at, created_at)`.execute(db);
  const open = sql`select id, request from writes where state in ('pending', 'approved', 'dispatching', 'unknown')`;
  for (const { id, request } of (await open.execute(db)).rows as { id: string; request: string }[]) {
    const { tool = null, call } = objectOf(parseJson(request));
    const { args = null, continuation = null } = objectOf(call);
    const digest = digestJson([tool, args, continuation]).slice(0, 24);
    await sql`update writes set call_digest = ${digest} where id = ${id}`.execute(db);
  }
  // Format 8 wrote a settler's note over the approver's, which only the log still has.
  const settled = await sql<{ leaf: string }>`select leaf from audit_entries where event = 'write.settled'`.execute(db);
  for (const { approval_id: id, content_hash } of settled.rows.map(({ leaf }) => JSON.parse(leaf))) {
    if (content_hash)
      await sql`update writes set settle_note = note, note = null where id = ${id} and note is not null`.execute(db);
  }
}

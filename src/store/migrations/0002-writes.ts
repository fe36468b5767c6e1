import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  let table = schema.createTable("writes").addColumn("id", "text", (column) => column.primaryKey());
  for (const name of ["state", "request", "caller", "sender"])
    table = table.addColumn(name, "text", (column) => column.notNull());
  for (const name of ["created_at", "deadline", "due_at", "tries", "sends", "charged"]) {
    table = table.addColumn(name, "bigint", (column) => column.notNull());
  }
  for (const name of [
    "job_id",
    "joinable",
    "held_action",
    "capability_hash",
    "process",
    "decided_by",
    "settled_by",
    "note",
    "reason",
    "answer",
  ]) {
    table = table.addColumn(name, "text");
  }
  await table.addColumn("decided_at", "bigint").execute();

  await schema.createIndex("writes_by_state").on("writes").columns(["state", "created_at", "id"]).execute();
  await schema.createIndex("writes_by_job").on("writes").column("job_id").where("job_id", "is not", null).execute();
  // The ledger checks each of these before it writes; the database refuses too, should the ledger ever be wrong.
  for (const name of ["joinable", "held_action", "capability_hash"]) {
    await schema
      .createIndex(`writes_by_${name}`)
      .unique()
      .on("writes")
      .column(name)
      .where(name, "is not", null)
      .execute();
  }
}

import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("facts")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("value", "text", (column) => column.notNull())
    .execute();

  await schema
    .createTable("audit_entries")
    .addColumn("seq", "integer", (column) => column.primaryKey())
    .addColumn("leaf", "text", (column) => column.notNull())
    .addColumn("hashes", "bytea", (column) => column.notNull())
    .addColumn("time", "bigint", (column) => column.notNull())
    .addColumn("event", "text", (column) => column.notNull())
    .addColumn("caller", "text")
    .addColumn("actor", "text")
    .addColumn("job_id", "text")
    .addColumn("tool", "text")
    .execute();
  for (const column of ["event", "caller", "actor", "job_id", "tool"]) {
    await schema
      .createIndex(`audit_entries_by_${column}`)
      .on("audit_entries")
      .columns([column, "seq"])
      .where(column, "is not", null)
      .execute();
  }

  await schema
    .createTable("audit_content")
    .addColumn("seq", "integer", (column) => column.primaryKey())
    .addColumn("salt", "bytea", (column) => column.notNull())
    .addColumn("body", "text", (column) => column.notNull())
    .execute();
}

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
  await schema
    .createIndex("audit_entries_by_job_id")
    .on("audit_entries")
    .columns(["job_id", "seq"])
    .where("job_id", "is not", null)
    .execute();

  await schema
    .createTable("audit_postings")
    .addColumn("field", "text", (column) => column.notNull())
    .addColumn("value", "text", (column) => column.notNull())
    .addColumn("stretch", "integer", (column) => column.notNull())
    .addColumn("places", "text", (column) => column.notNull())
    .addPrimaryKeyConstraint("audit_postings_key", ["field", "value", "stretch"])
    .execute();

  await schema
    .createTable("audit_content")
    .addColumn("seq", "integer", (column) => column.primaryKey())
    .addColumn("salt", "bytea", (column) => column.notNull())
    .addColumn("body", "text", (column) => column.notNull())
    .execute();
}

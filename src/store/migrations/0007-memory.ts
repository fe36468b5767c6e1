import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("memory_notes")
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("namespace", "text", (column) => column.notNull())
    .addColumn("version", "integer", (column) => column.notNull())
    .addColumn("write_id", "text", (column) => column.unique())
    .addColumn("job_id", "text")
    .addColumn("written_at", "bigint", (column) => column.notNull())
    .addColumn("content", "text", (column) => column.notNull())
    .addPrimaryKeyConstraint("memory_notes_key", ["caller", "actor", "namespace", "version"])
    .execute();
}

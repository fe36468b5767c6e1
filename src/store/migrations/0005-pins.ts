import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("pinned_servers")
    .addColumn("server", "text", (column) => column.primaryKey())
    .addColumn("revision", "integer", (column) => column.notNull())
    .execute();

  await schema
    .createTable("pins")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("server", "text", (column) => column.notNull())
    .addColumn("tool", "text", (column) => column.notNull())
    .addColumn("prefix", "text")
    .addColumn("pinned", "text")
    .addColumn("offered", "text")
    .execute();
}

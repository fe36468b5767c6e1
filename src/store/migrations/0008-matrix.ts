import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("matrix_device")
    .addColumn("id", "integer", (column) => column.primaryKey())
    .addColumn("holder", "text", (column) => column.notNull())
    .addColumn("sealed", "bytea")
    .execute();

  await schema
    .createTable("matrix_requests")
    .addColumn("code", "text", (column) => column.primaryKey())
    .addColumn("write_id", "text", (column) => column.notNull().unique())
    .addColumn("room_id", "text")
    .addColumn("event_id", "text")
    .addColumn("approvable", "integer", (column) => column.notNull())
    .execute();

  await schema
    .createTable("matrix_outbox")
    .addColumn("subject", "text", (column) => column.primaryKey())
    .addColumn("position", "integer", (column) => column.notNull())
    .addColumn("notice", "text", (column) => column.notNull())
    .execute();

  await schema
    .createTable("matrix_heard")
    .addColumn("digest", "text", (column) => column.primaryKey())
    .execute();
}

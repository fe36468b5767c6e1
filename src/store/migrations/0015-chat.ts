import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("chat_inbox")
    .addColumn("service", "text", (column) => column.notNull())
    .addColumn("id", "text", (column) => column.notNull())
    .addColumn("position", "bigint", (column) => column.notNull())
    .addColumn("user_id", "text", (column) => column.notNull())
    .addColumn("owner", "text", (column) => column.notNull())
    .addColumn("content", "text")
    .addColumn("heard_at", "bigint", (column) => column.notNull())
    .addPrimaryKeyConstraint("chat_inbox_key", ["service", "id"])
    .execute();

  await schema
    .createTable("chat_outbox")
    .addColumn("service", "text", (column) => column.notNull())
    .addColumn("user_id", "text", (column) => column.notNull())
    .addColumn("subject", "text", (column) => column.notNull())
    .addColumn("position", "bigint", (column) => column.notNull())
    .addColumn("notice", "text", (column) => column.notNull())
    .addColumn("sent", "integer", (column) => column.notNull())
    .addColumn("queued_at", "bigint", (column) => column.notNull())
    .addPrimaryKeyConstraint("chat_outbox_key", ["service", "user_id", "subject"])
    .execute();

  await schema
    .createTable("chat_requests")
    .addColumn("code", "text", (column) => column.primaryKey())
    .addColumn("service", "text", (column) => column.notNull())
    .addColumn("account", "text", (column) => column.notNull())
    .addColumn("user_id", "text", (column) => column.notNull())
    .addColumn("operator", "text", (column) => column.notNull())
    .addColumn("write_id", "text", (column) => column.notNull())
    .addColumn("choices", "text", (column) => column.notNull())
    .addColumn("message_id", "text")
    .addColumn("posted_at", "bigint", (column) => column.notNull())
    .execute();
  await schema.createIndex("chat_requests_by_write").on("chat_requests").column("write_id").execute();
}

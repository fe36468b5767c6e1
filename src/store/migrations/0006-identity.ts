import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("credentials")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("kind", "text", (column) => column.notNull())
    .addColumn("side", "text", (column) => column.notNull())
    .addColumn("holder", "text", (column) => column.notNull())
    .addColumn("name", "text", (column) => column.notNull())
    .addColumn("token_hash", "text", (column) => column.unique())
    .addColumn("client_print", "text")
    .addColumn("created_at", "bigint", (column) => column.notNull())
    .addColumn("created_by", "text")
    .addColumn("expires_at", "bigint")
    .addColumn("revoked_at", "bigint")
    .execute();

  await schema
    .createTable("credential_uses")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("last_used_at", "bigint", (column) => column.notNull())
    .execute();

  await schema
    .createTable("console_sessions")
    .addColumn("hash", "text", (column) => column.primaryKey())
    .addColumn("operator", "text", (column) => column.notNull())
    .addColumn("method", "text", (column) => column.notNull())
    .addColumn("basis", "text", (column) => column.notNull())
    .addColumn("expires_at", "bigint", (column) => column.notNull())
    .execute();

  await schema
    .createTable("oauth_records")
    .addColumn("model", "text", (column) => column.notNull())
    .addColumn("hash", "text", (column) => column.notNull())
    .addColumn("payload", "text", (column) => column.notNull())
    .addColumn("grant_id", "text")
    .addColumn("expires_at", "bigint")
    .addColumn("consumed_at", "bigint")
    .addPrimaryKeyConstraint("oauth_records_key", ["model", "hash"])
    .execute();
  for (const column of ["grant_id", "expires_at"])
    await schema.createIndex(`oauth_records_by_${column}`).on("oauth_records").column(column).execute();
}

import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("allowances")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("tool", "text", (column) => column.notNull())
    .addColumn("job_id", "text")
    .addColumn("terms", "text", (column) => column.notNull())
    .addColumn("write_id", "text", (column) => column.notNull())
    .addColumn("given_by", "text", (column) => column.notNull())
    .addColumn("given_at", "bigint", (column) => column.notNull())
    .addColumn("ends_at", "bigint")
    .addColumn("revoked_by", "text")
    .addColumn("uses", "bigint", (column) => column.notNull())
    .addColumn("last_used_at", "bigint")
    .execute();
  await schema.createIndex("allowances_by_owner").on("allowances").columns(["caller", "actor"]).execute();
  await schema.createIndex("allowances_by_job").on("allowances").column("job_id").execute();

  await schema.alterTable("jobs").addColumn("waiting_since", "bigint").execute();
  await schema
    .alterTable("jobs")
    .addColumn("waited_ms", "bigint", (column) => column.notNull().defaultTo(0))
    .execute();

  await schema.alterTable("writes").addColumn("allowance_id", "text").execute();
  await schema
    .alterTable("writes")
    .addColumn("ahead", "integer", (column) => column.notNull().defaultTo(0))
    .execute();
  await schema
    .createIndex("writes_by_allowance")
    .on("writes")
    .column("allowance_id")
    .where("allowance_id", "is not", null)
    .execute();
}

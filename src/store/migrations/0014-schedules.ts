import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("schedules")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("plan", "text", (column) => column.notNull())
    .addColumn("revision", "text", (column) => column.notNull())
    .addColumn("write_id", "text")
    .addColumn("job_id", "text")
    .addColumn("created_at", "bigint", (column) => column.notNull())
    .addColumn("next_at", "bigint")
    .addColumn("planned_at", "bigint", (column) => column.notNull())
    .addColumn("pause", "text")
    .addColumn("skip", "text")
    .addColumn("failures", "integer", (column) => column.notNull())
    .addColumn("counted_to", "bigint", (column) => column.notNull())
    .execute();

  await schema
    .createTable("deliveries")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("number", "bigint", (column) => column.notNull())
    .addColumn("schedule_id", "text", (column) => column.notNull())
    .addColumn("place", "integer", (column) => column.notNull())
    .addColumn("news", "text", (column) => column.notNull())
    .addColumn("created_at", "bigint", (column) => column.notNull())
    .addColumn("due_at", "bigint", (column) => column.notNull())
    .addColumn("tries", "integer", (column) => column.notNull())
    .addColumn("trouble", "text")
    .addColumn("process_id", "text")
    .execute();

  await schema.alterTable("jobs").addColumn("schedule_id", "text").execute();
  await schema
    .createIndex("jobs_by_schedule")
    .on("jobs")
    .columns(["schedule_id", "number"])
    .where("schedule_id", "is not", null)
    .execute();
}

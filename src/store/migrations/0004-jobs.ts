import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("jobs")
    .addColumn("number", "integer", (column) => column.primaryKey())
    .addColumn("id", "text", (column) => column.notNull().unique())
    .addColumn("state", "text", (column) => column.notNull())
    .addColumn("agent", "text", (column) => column.notNull())
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("operator", "text")
    .addColumn("session", "text")
    .addColumn("join_key", "text", (column) => column.unique())
    .addColumn("terms", "text", (column) => column.notNull())
    .addColumn("task_chars", "integer", (column) => column.notNull())
    .addColumn("traceparent", "text")
    .addColumn("process_id", "text", (column) => column.notNull())
    .addColumn("run_id", "text")
    .addColumn("ending", "text")
    .addColumn("cost", "bigint")
    .addColumn("steps", "integer")
    .addColumn("cleared", "integer", (column) => column.notNull())
    .addColumn("created_at", "bigint", (column) => column.notNull())
    .addColumn("started_at", "bigint")
    .addColumn("finished_at", "bigint")
    .execute();
  const indexes = {
    state: ["state"],
    caller: ["caller"],
    agent: ["agent"],
    owner: ["caller", "actor", "agent", "cleared"],
    session: ["caller", "actor", "agent", "session"],
  };
  for (const [name, columns] of Object.entries(indexes)) {
    await schema
      .createIndex(`jobs_by_${name}`)
      .on("jobs")
      .columns([...columns, "number"])
      .execute();
  }

  await schema
    .createTable("job_texts")
    .addColumn("job_id", "text", (column) => column.primaryKey())
    .addColumn("kept_since", "bigint")
    .addColumn("excerpt", "text", (column) => column.notNull())
    .addColumn("task", "text", (column) => column.notNull())
    .addColumn("result", "text")
    .execute();
  await schema.createIndex("job_texts_by_age").on("job_texts").column("kept_since").execute();
}

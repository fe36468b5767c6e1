import type { ColumnDefinitionBuilder, SchemaModule } from "kysely";

const required = (column: ColumnDefinitionBuilder) => column.notNull();

export async function up(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("budget_accounts")
    .addColumn("account", "text", (column) => column.primaryKey())
    .addColumn("cost", "bigint", required)
    .addColumn("steps", "bigint", required)
    .execute();

  await schema
    .createTable("budget_reservations")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("process_id", "text", required)
    .addColumn("caller", "text", required)
    .addColumn("actor", "text", required)
    .addColumn("job_id", "text")
    .addColumn("day", "text", required)
    .addColumn("amount", "bigint", required)
    .addColumn("model", "text", required)
    .addColumn("backend", "text", required)
    .addColumn("input_tokens", "bigint", required)
    .addColumn("input_cost", "bigint", required)
    .execute();

  await schema
    .createTable("budget_spend")
    .addColumn("day", "text", required)
    .addColumn("caller", "text", required)
    .addColumn("kind", "text", required)
    .addColumn("name", "text", required)
    .addColumn("calls", "bigint", required)
    .addColumn("cost", "bigint", required)
    .addColumn("estimated_cost", "bigint", required)
    .addColumn("input_tokens", "bigint", required)
    .addColumn("output_tokens", "bigint", required)
    .addPrimaryKeyConstraint("budget_spend_key", ["day", "caller", "kind", "name"])
    .execute();
}

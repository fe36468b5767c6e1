import type { SchemaModule } from "kysely";

const SUMS = {
  budget_accounts: ["tokens", "saved"],
  budget_reservations: ["tokens", "place"],
  budget_spend: ["cached_tokens", "saved"],
};

export async function up(schema: SchemaModule): Promise<void> {
  for (const [table, columns] of Object.entries(SUMS))
    for (const name of columns)
      await schema
        .alterTable(table)
        .addColumn(name, "bigint", (column) => column.notNull().defaultTo(0))
        .execute();
}

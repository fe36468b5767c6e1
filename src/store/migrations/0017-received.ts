import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  for (const table of ["writes", "jobs"]) await schema.alterTable(table).addColumn("received_at", "bigint").execute();
}

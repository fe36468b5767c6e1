import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  await schema.alterTable("jobs").addColumn("resumed_by", "text").execute();
}

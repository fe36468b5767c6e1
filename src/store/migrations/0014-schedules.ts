import type { SchemaModule } from "kysely";

export async function up(_schema: SchemaModule): Promise<void> {}

import type { SchemaModule } from "kysely";

export async function up(schema: SchemaModule): Promise<void> {
  for (const column of ["said", "transcript", "files"])
    await schema.alterTable("job_texts").addColumn(column, "text").execute();

  await schema
    .createTable("files")
    .addColumn("holder", "text", (column) => column.notNull())
    .addColumn("name", "text", (column) => column.notNull())
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("blob", "text", (column) => column.notNull())
    .addColumn("bytes", "bigint", (column) => column.notNull())
    .addColumn("sha256", "text", (column) => column.notNull())
    .addColumn("executable", "integer", (column) => column.notNull())
    .addColumn("kept_since", "bigint")
    .addPrimaryKeyConstraint("files_key", ["holder", "name"])
    .execute();
  await schema.createIndex("files_by_blob").on("files").column("blob").execute();
  await schema.createIndex("files_by_age").on("files").column("kept_since").execute();
  await schema.createIndex("files_by_owner").on("files").columns(["caller", "actor"]).execute();

  await schema
    .createTable("file_parts")
    .addColumn("blob", "text", (column) => column.notNull())
    .addColumn("part", "integer", (column) => column.notNull())
    .addColumn("content", "bytea", (column) => column.notNull())
    .addPrimaryKeyConstraint("file_parts_key", ["blob", "part"])
    .execute();

  await schema
    .createTable("home_versions")
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("agent", "text", (column) => column.notNull())
    .addColumn("version", "integer", (column) => column.notNull())
    .addColumn("write_id", "text", (column) => column.unique())
    .addColumn("job_id", "text")
    .addColumn("operator", "text")
    .addColumn("undoes", "integer")
    .addColumn("written_at", "bigint", (column) => column.notNull())
    .addPrimaryKeyConstraint("home_versions_key", ["caller", "actor", "agent", "version"])
    .execute();
  await schema.createIndex("home_versions_by_job").on("home_versions").column("job_id").execute();

  await schema
    .createTable("home_files")
    .addColumn("caller", "text", (column) => column.notNull())
    .addColumn("actor", "text", (column) => column.notNull())
    .addColumn("agent", "text", (column) => column.notNull())
    .addColumn("path", "text", (column) => column.notNull())
    .addColumn("added_in", "integer", (column) => column.notNull())
    .addColumn("removed_in", "integer")
    .addColumn("executable", "integer", (column) => column.notNull())
    .addColumn("content", "bytea", (column) => column.notNull())
    .addPrimaryKeyConstraint("home_files_key", ["caller", "actor", "agent", "path", "added_in"])
    .execute();
}

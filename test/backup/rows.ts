import { connectStore } from "../../src/store/open-store.ts";

/** Every row of the database that these settings name, by table, in an order that both databases agree on. */
export async function rowsOf(settings) {
  const store = await connectStore(settings);
  const tables = {};
  for await (const { table, row } of store.dump()) (tables[table] ??= []).push(JSON.stringify(row));
  await store.close();
  for (const rows of Object.values(tables)) rows.sort();
  return tables;
}

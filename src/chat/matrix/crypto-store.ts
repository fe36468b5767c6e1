import { randomUUID } from "node:crypto";
import { StoreHandle } from "@matrix-org/matrix-sdk-crypto-wasm";
import { type Database, type Index, indexedDB, resultOf } from "./indexed-db.ts";

interface Table {
  readonly name: string;
  readonly indexes: readonly (Index & { name: string })[];
  readonly keys: readonly unknown[];
  readonly values: readonly unknown[];
}

/** With its schema and version, so that a later release of the library migrates it as it would a browser's. */
export type Snapshot = readonly { suffix: string; version: number; tables: readonly Table[] }[];

export interface CryptoStore {
  readonly handle: StoreHandle;
  /** Take it only while the library is at rest. */
  snapshot(): Promise<Snapshot>;
  discard(): Promise<void>;
}

/** Opens the library's store in memory: empty, or as it was at a snapshot. */
export async function openCryptoStore(from: Snapshot = [], logger?: Parameters<typeof StoreHandle.open>[2]) {
  const prefix = randomUUID();
  const names = async () =>
    (await indexedDB.databases()).map(({ name }) => name).filter((name) => name.startsWith(prefix));

  for (const { suffix, version, tables } of from) {
    const opening = indexedDB.open(prefix + suffix, version);
    opening.onupgradeneeded = () => {
      for (const table of tables) fill(opening.result, table);
    };
    (await resultOf(opening)).close();
  }

  const store: CryptoStore = {
    handle: await StoreHandle.open(prefix, undefined, logger),
    snapshot: async () =>
      Promise.all((await names()).map(async (name) => ({ suffix: name.slice(prefix.length), ...(await copy(name)) }))),
    async discard() {
      store.handle.free();
      for (const name of await names()) indexedDB.deleteDatabase(name);
    },
  };
  return store;
}

function fill(database: Database, { name, indexes, keys, values }: Table): void {
  const table = database.createObjectStore(name);
  for (const index of indexes) table.createIndex(index.name, index.keyPath, { unique: index.unique });
  for (const [at, key] of keys.entries()) table.put(values[at], key);
}

async function copy(name: string): Promise<{ version: number; tables: Table[] }> {
  const database = await resultOf(indexedDB.open(name));
  try {
    const names = Array.from(database.objectStoreNames);
    const transaction = database.transaction(names);
    const tables = names.map(async (name) => {
      const table = transaction.objectStore(name);
      const indexes = Array.from(table.indexNames, (name) => {
        const { keyPath, unique } = table.index(name);
        return { name, keyPath, unique };
      });
      const [keys, values] = await Promise.all([resultOf(table.getAllKeys()), resultOf(table.getAll())]);
      return { name, indexes, keys, values };
    });
    return { version: database.version, tables: await Promise.all(tables) };
  } finally {
    database.close();
  }
}

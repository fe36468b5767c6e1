// The crypto library keeps its keys in IndexedDB, which Node lacks. This installs one that lives in memory.
import "fake-indexeddb/auto";

// The little that we use of it. TypeScript's own types would bring every other browser global with them.
export interface Request<Result> {
  readonly result: Result;
  readonly error: Error | null;
  onsuccess(): void;
  onerror(): void;
}

export interface Index {
  readonly keyPath: string | readonly string[];
  readonly unique: boolean;
}

interface ObjectStore {
  readonly indexNames: ArrayLike<string>;
  index(name: string): Index;
  createIndex(name: string, keyPath: Index["keyPath"], options: { unique: boolean }): void;
  put(value: unknown, key: unknown): void;
  getAll(): Request<unknown[]>;
  getAllKeys(): Request<unknown[]>;
}

export interface Database {
  readonly version: number;
  readonly objectStoreNames: ArrayLike<string>;
  createObjectStore(name: string): ObjectStore;
  transaction(names: readonly string[]): { objectStore(name: string): ObjectStore };
  close(): void;
}

interface Factory {
  open(name: string, version?: number): Request<Database> & { onupgradeneeded(): void };
  databases(): Promise<{ name: string }[]>;
  deleteDatabase(name: string): void;
}

export const indexedDB: Factory = Reflect.get(globalThis, "indexedDB");

export function resultOf<Result>(request: Request<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

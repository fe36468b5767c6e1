// Every version of every home. A file's row is in the versions from `added_in` up to `removed_in`.
import type { Tx } from "../../audit/run-changes.ts";
import { type Owner, PropylonError } from "../../core/index.ts";
import { foldersOf } from "../../lib/text/file-name.ts";
import type { Db } from "../../store/store.ts";
import type { Tables } from "../../store/tables.ts";
import { type HomeFile, isSameFile, mergeFile } from "./merge.ts";

/** It is copied into every job of its owner. */
export const MAX_HOME = { bytes: 16 * 1024 * 1024, files: 2000, fileBytes: 1024 * 1024 };

/** Which of an agent's files make up a home. Paths are below `folder`. */
export interface HomeLayout {
  /** Below the sandbox's home folder. */
  readonly folder: string;
  /** A path that ends with `/` is a folder, which is kept if anything in it can be. */
  keeps(path: string): boolean;
  /** Whether later jobs take the file as orders, as they do a skill or a persona. */
  instructs(path: string): boolean;
  /** What stands between a file's entries. */
  separatorOf(path: string): string;
}

export interface HomeName {
  readonly owner: Owner;
  readonly agent: string;
}

export type HomeFiles = ReadonlyMap<string, HomeFile>;

/** Undefined is a file that is not there. */
export interface HomeChange {
  readonly path: string;
  readonly before: HomeFile | undefined;
  readonly after: HomeFile | undefined;
}

export type HomeVersion = Omit<Tables["home_versions"], "caller" | "actor" | "agent">;

const keyOf = ({ owner: { caller, actor }, agent }: HomeName) => ({ caller, actor, agent });

const filesOf = (db: Db, name: HomeName) =>
  db
    .selectFrom("home_files")
    .select(["path", "content", "executable"])
    .where((where) => where.and(keyOf(name)));

const byPath = (rows: readonly { path: string; content: Buffer; executable: number }[]): HomeFiles =>
  new Map(rows.map(({ path, content, executable }) => [path, { content, executable: executable === 1 }]));

/** Newest first. */
export const versionsOf = (db: Db, name: HomeName) =>
  db
    .selectFrom("home_versions")
    .select(["version", "write_id", "job_id", "operator", "undoes", "written_at"])
    .where((where) => where.and(keyOf(name)))
    .orderBy("version", "desc");

/** A home at one version, or else at its latest. One that nothing has been saved in is at version 0. */
export async function readHome(db: Db, name: HomeName, at?: number): Promise<{ version: number; files: HomeFiles }> {
  const version = at ?? (await versionsOf(db, name).limit(1).executeTakeFirst())?.version ?? 0;
  if (version === 0) return { version, files: new Map() };
  const then = filesOf(db, name)
    .where("added_in", "<=", version)
    .where((where) => where("removed_in", "is", null).or("removed_in", ">", version));
  return { version, files: byPath(await then.execute()) };
}

export function changesBetween(before: HomeFiles, after: HomeFiles): HomeChange[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .sort()
    .map((path) => ({ path, before: before.get(path), after: after.get(path) }))
    .filter((change) => !isSameFile(change.before, change.after));
}

export async function changesIn(db: Db, name: HomeName, version: number): Promise<HomeChange[]> {
  const [removed, added] = [
    filesOf(db, name).where("removed_in", "=", version),
    filesOf(db, name).where("added_in", "=", version),
  ];
  return changesBetween(byPath(await removed.execute()), byPath(await added.execute()));
}

/** Merges `changes` into the home as it is now. Returns the new version, or undefined if they change nothing. */
export async function addVersion(
  { db }: Tx,
  name: HomeName,
  layout: HomeLayout,
  changes: readonly HomeChange[],
  cause: Partial<HomeVersion> & Pick<HomeVersion, "written_at">,
): Promise<number | undefined> {
  const now = await readHome(db, name);
  const next = new Map(now.files);
  for (const { path, before, after } of changes) {
    const merged = mergeFile([before, next.get(path), after], layout.separatorOf(path));
    if (merged) next.set(path, merged);
    else next.delete(path);
  }
  const made = changesBetween(now.files, next);
  if (made.length === 0) return undefined;
  refuseUnfit(next, made);

  const version = now.version + 1;
  const blank = { write_id: null, job_id: null, operator: null, undoes: null };
  await db
    .insertInto("home_versions")
    .values({ ...keyOf(name), ...blank, ...cause, version })
    .execute();
  for (const { path, after } of made) {
    const current = db.updateTable("home_files").where((where) => where.and({ ...keyOf(name), path }));
    await current.where("removed_in", "is", null).set({ removed_in: version }).execute();
    if (!after) continue;
    const row = {
      path,
      added_in: version,
      removed_in: null,
      executable: Number(after.executable),
      content: after.content,
    };
    await db
      .insertInto("home_files")
      .values({ ...keyOf(name), ...row })
      .execute();
  }
  return version;
}

/** A home that could not be copied into a sandbox would fail every later job of its owner. */
function refuseUnfit(files: HomeFiles, made: readonly HomeChange[]): void {
  const bytes = [...files.values()].reduce((sum, { content }) => sum + content.length, 0);
  if (bytes > MAX_HOME.bytes || files.size > MAX_HOME.files) {
    const most = `${MAX_HOME.bytes} bytes and ${MAX_HOME.files} files`;
    throw new PropylonError("too_large", `A home holds at most ${most}. Nothing was changed.`);
  }
  const isBelowAFile = (path: string) => foldersOf(path).some((folder) => files.has(folder));
  const clash = made.some(({ after }) => after) ? [...files.keys()].find(isBelowAFile) : undefined;
  if (clash)
    throw new PropylonError("conflict", `A folder of ${clash} is also a file in the home. Nothing was changed.`);
}

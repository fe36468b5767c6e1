// Which files there are. A set has one holder: what a job was given, what it made, or a session's workspace.
import type { Owner } from "../../core/index.ts";
import { digestJson } from "../../lib/json/index.ts";
import type { Db } from "../../store/store.ts";
import type { Job } from "../job.ts";
import { type Blob, LOOSE } from "./blobs.ts";

/** Within both databases' limits on a statement's parameters. */
const ROWS_AT_ONCE = 500;

export interface StoredFile extends Blob {
  readonly name: string;
  readonly executable: boolean;
}

export const inputsOf = (jobId: string) => `inputs ${jobId}`;
export const outputsOf = (jobId: string) => `outputs ${jobId}`;
export const workspaceOf = ({ owner, agent, sessionId }: Pick<Job, "owner" | "agent" | "sessionId">) =>
  `workspace ${digestJson([owner.caller, owner.actor, agent, sessionId])}`;

export async function readSet(db: Db, holder: string, name?: string): Promise<StoredFile[]> {
  const all = db
    .selectFrom("files")
    .select(["name", "blob", "bytes", "sha256", "executable"])
    .where("holder", "=", holder);
  const rows = await (name === undefined ? all : all.where("name", "=", name)).execute();
  return rows.map((row) => ({ ...row, executable: row.executable === 1 }));
}

/** Puts `files` in the place of the holder's. With no `keptSince`, the set is in use and does not expire. */
export async function writeSet(
  db: Db,
  holder: string,
  { caller, actor }: Owner,
  files: readonly StoredFile[],
  keptSince: number | null,
): Promise<void> {
  const before = await db.deleteFrom("files").where("holder", "=", holder).returning("blob").execute();
  for (const some of inBatches(files)) {
    const rows = some.map((file) => ({ ...file, executable: Number(file.executable), holder, caller, actor }));
    await db
      .insertInto("files")
      .values(rows.map((row) => ({ ...row, kept_since: keptSince })))
      .execute();
  }
  await dropUnheld(db, before);
}

export async function setKeptSince(db: Db, holder: string, keptSince: number | null): Promise<void> {
  await db.updateTable("files").set({ kept_since: keptSince }).where("holder", "=", holder).execute();
}

export async function dropSets(db: Db, holders: readonly string[]): Promise<void> {
  await dropUnheld(db, await db.deleteFrom("files").where("holder", "in", holders).returning("blob").execute());
}

export async function dropLoose(db: Db, blobs: readonly { blob: string }[]): Promise<void> {
  for (const some of inBatches(blobs.map(({ blob }) => blob)))
    await db.deleteFrom("files").where("holder", "=", LOOSE).where("name", "in", some).execute();
  await dropUnheld(db, blobs);
}

async function dropUnheld(db: Db, blobs: readonly { blob: string }[]): Promise<void> {
  const holders = db.selectFrom("files").select("holder");
  for (const some of inBatches(blobs.map(({ blob }) => blob))) {
    await db
      .deleteFrom("file_parts")
      .where("blob", "in", some)
      .where(({ not, exists, ref }) => not(exists(holders.where("files.blob", "=", ref("file_parts.blob")))))
      .execute();
  }
}

/** Drops an owner's oldest sets until its files fit `maxBytes`, sparing those in use and those kept `since`. Returns how many. */
export async function dropOldest(db: Db, owner: Owner, maxBytes: number, since: number): Promise<number> {
  const own = db.selectFrom("files").where((where) => where.and({ caller: owner.caller, actor: owner.actor }));
  const blobs = own.select(["blob", "bytes"]).distinct().as("blobs");
  const total = db.selectFrom(blobs).select(({ fn }) => fn.sum("bytes").as("bytes"));
  const oldestFirst = own
    .select(({ fn }) => ["holder", fn.sum("bytes").as("bytes")])
    .where("kept_since", "<", since)
    .groupBy(["holder", "kept_since"])
    .orderBy("kept_since");
  // It takes a further round only when the sets that went shared blobs with others.
  for (let dropped = 0; ; ) {
    let excess = Number((await total.executeTakeFirst())?.bytes ?? 0) - maxBytes;
    const holders: string[] = [];
    for (const { holder, bytes } of excess > 0 ? await oldestFirst.execute() : []) {
      if (excess > 0) holders.push(holder);
      excess -= Number(bytes);
    }
    if (holders.length === 0) return dropped;
    for (const some of inBatches(holders)) await dropSets(db, some);
    dropped += holders.length;
  }
}

function* inBatches<T>(items: readonly T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += ROWS_AT_ONCE) yield items.slice(at, at + ROWS_AT_ONCE);
}

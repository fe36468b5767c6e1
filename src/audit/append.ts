import { createHash, hash, randomBytes } from "node:crypto";
import canonicalize from "canonicalize";
import type { Clock } from "../contracts/clock.ts";
import { type JsonObject, mapLeaves, stringifyJson } from "../json/value.ts";
import type { Db } from "../store/store.ts";
import type { AuditTables } from "../store/tables/audit.ts";
import type { Draft, Entry } from "./entry.ts";

type Row = AuditTables["audit_entries"];

const HASH_BYTES = 32;
const ROWS_PER_INSERT = 500;

const leafHash = (leaf: string) => hash("sha256", `\0${leaf}`, "buffer");
const nodeHash = (left: Buffer, right: Buffer) => hash("sha256", Buffer.concat([Buffer.of(1), left, right]), "buffer");

/** Returns the function that turns drafts into the next leaves, inside the caller's transaction. */
export function createAppender({ clock, redact }: { clock: Clock; redact(text: string): string }) {
  // The roots of the perfect subtrees that make up the tree, largest first, as of the row that held `hashes`.
  let known: { hashes: Buffer; frontier: Buffer[] } | undefined;

  return async (db: Db, drafts: readonly Draft[]): Promise<Entry[]> => {
    if (drafts.length === 0) return [];
    const last = await db
      .selectFrom("audit_entries")
      .select(["seq", "time", "hashes"])
      .orderBy("seq", "desc")
      .limit(1)
      .executeTakeFirst();
    const size = last ? last.seq + 1 : 0;
    // Another process may have appended, or our own last commit may have failed.
    const frontier = last && known?.hashes.equals(last.hashes) ? [...known.frontier] : await readFrontier(db, size);
    const time = Math.max(clock.now(), last?.time ?? 0);
    const stamp = new Date(time).toISOString();

    const entries: Entry[] = [];
    const rows: Row[] = [];
    const contents: AuditTables["audit_content"][] = [];
    for (const { content, ...fields } of drafts) {
      const seq = size + rows.length;
      const added: Record<string, JsonObject[string]> = { seq, time: stamp };
      if (content !== undefined) {
        const salt = randomBytes(16);
        const body = redact(stringifyJson(content));
        contents.push({ seq, salt, body });
        added.content_hash = createHash("sha256").update(salt).update(body).digest("hex");
      }
      if (fields.event === "job.ended" && fields.job_id) added.trail = await sealTrail(db, fields.job_id, rows);
      const entry = mapLeaves({ ...fields, ...added }, (leaf) =>
        typeof leaf === "string" ? storable(redact(leaf)) : leaf,
      ) as Entry;
      const leaf = canonicalize(entry) as string;
      const { event, caller = null, actor = null, job_id = null, tool = null } = entry;
      rows.push({ seq, leaf, hashes: grow(frontier, seq, leafHash(leaf)), time, event, caller, actor, job_id, tool });
      entries.push(entry);
    }
    for (let at = 0; at < rows.length; at += ROWS_PER_INSERT) {
      await db
        .insertInto("audit_entries")
        .values(rows.slice(at, at + ROWS_PER_INSERT))
        .execute();
    }
    for (let at = 0; at < contents.length; at += ROWS_PER_INSERT) {
      await db
        .insertInto("audit_content")
        .values(contents.slice(at, at + ROWS_PER_INSERT))
        .execute();
    }
    known = { hashes: (rows.at(-1) as Row).hashes, frontier };
    return entries;
  };
}

/** RFC 8785 has no form for half a surrogate pair, and PostgreSQL none for NUL. Either would fail a whole batch. */
const storable = (text: string) => text.toWellFormed().replaceAll("\0", "\ufffd");

/** Adds leaf number `seq` to the frontier, and returns the hashes that it completes, from its own upward. */
function grow(frontier: Buffer[], seq: number, leaf: Buffer): Buffer {
  const completed = [leaf];
  let top = leaf;
  for (let index = seq; index % 2 === 1; index = (index - 1) / 2) {
    top = nodeHash(frontier.pop() as Buffer, top);
    completed.push(top);
  }
  frontier.push(top);
  return Buffer.concat(completed);
}

async function readFrontier(db: Db, size: number): Promise<Buffer[]> {
  const ends: number[] = [];
  for (let end = size; end > 0; end -= end & -end) ends.push(end - 1);
  if (ends.length === 0) return [];
  const rows = await db.selectFrom("audit_entries").select("hashes").where("seq", "in", ends).orderBy("seq").execute();
  return rows.map((row) => row.hashes.subarray(-HASH_BYTES));
}

/** Commits to every earlier entry of the job, so that a receipt cannot leave one out. */
async function sealTrail(db: Db, jobId: string, unsaved: readonly Row[]): Promise<JsonObject> {
  const saved = await db
    .selectFrom("audit_entries")
    .select("hashes")
    .where("job_id", "=", jobId)
    .orderBy("seq")
    .execute();
  const trail = [...saved, ...unsaved.filter((row) => row.job_id === jobId)];
  const digest = createHash("sha256");
  for (const { hashes } of trail) digest.update(hashes.subarray(0, HASH_BYTES));
  return { count: trail.length, hash: digest.digest("hex") };
}

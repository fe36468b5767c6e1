import type { Clock } from "../lib/async/index.ts";
import { drawRandom } from "../lib/crypto/random.ts";
import { ExactNumber, type Json, mapLeaves, mapText, sortedJson, stringifyJson } from "../lib/json/index.ts";
import { merge } from "../lib/merge.ts";
import { rfc3339 } from "../lib/text/time.ts";
import { prepared, preparedInsert } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { type Entry, type EntryDraft, lookUpKey, storable } from "./entry.ts";
import { createHeadReader } from "./head.ts";
import { post } from "./postings.ts";
import { contentHash, grow, HASH_BYTES, leafHash, linkTo, sealOf } from "./tree/hash.ts";

type Row = Tables["audit_entries"];

/** Replicas' clocks differ a little. Within this, an entry takes its forerunner's time rather than an earlier one. */
const MAX_SKEW_MS = 60_000;

const selectTrail = prepared((db, jobId: string) =>
  db.selectFrom("audit_entries").select(["job_id", "hashes"]).where("job_id", "=", jobId).orderBy("seq"),
);
const insertEntries = preparedInsert("audit_entries");
const insertContents = preparedInsert("audit_content");

/** Returns the function that turns drafts into the next leaves, inside the caller's transaction. */
export function createAppender({ clock, redact }: { clock: Clock; redact(text: string): string }) {
  const heads = createHeadReader();

  // A value that RFC 8785 has no form for would fail the whole batch.
  function canonicalForm(value: Json): Json {
    if (typeof value === "string") return storable(redact(value));
    const plain = value instanceof ExactNumber ? Number(value.digits) : value;
    return typeof plain === "number" && !Number.isFinite(plain) ? null : plain;
  }

  return async (db: Db, drafts: readonly EntryDraft[]): Promise<Entry[]> => {
    if (drafts.length === 0) return [];
    // Side by side, so that they share a round trip.
    const [head, trails] = await Promise.all([heads.read(db), readTrails(db, drafts)]);
    const { last } = head;
    const size = last ? last.seq + 1 : 0;
    const frontier = [...head.frontier];
    const now = clock.now();
    const behindMs = (last?.time ?? now) - now;
    const wasSetBack = behindMs > MAX_SKEW_MS;
    const time = wasSetBack ? now : now + Math.max(0, behindMs);
    const notice: EntryDraft = { event: "audit.clock_set_back", by_ms: behindMs };
    const stamp = rfc3339(time);

    const entries: Entry[] = [];
    const rows: Row[] = [];
    const contents: Tables["audit_content"][] = [];
    for (const { content, ...fields } of wasSetBack ? [notice, ...drafts] : drafts) {
      const seq = size + rows.length;
      const previous = rows.at(-1) ?? last;
      const added: Record<string, Json | undefined> = { seq, time: stamp, prev: previous && linkTo(previous.hashes) };
      if (content !== undefined) {
        const salt = drawRandom(16);
        const body = stringifyJson(mapText(content, redact));
        contents.push({ seq, salt, body });
        added.content_hash = contentHash(salt, body);
      }
      if (fields.event === "job.ended" && fields.job_id) added.trail = sealTrail(trails, fields.job_id, rows);
      const entry = merge(mapLeaves(fields, canonicalForm) as EntryDraft, added) as Entry;
      const leaf = sortedJson(entry);
      rows.push({ seq, leaf, hashes: Buffer.concat(grow(frontier, seq, leafHash(leaf))), time, ...lookUpsOf(entry) });
      entries.push(entry);
    }
    await insertEntries(db, rows);
    await insertContents(db, contents);
    await post(db, { start: size, end: size + rows.length });
    heads.leave({ last: rows.at(-1), frontier });
    return entries;
  };
}

function lookUpsOf({ event, caller, actor, job_id, tool }: Entry) {
  const key = (value: string | undefined) => (value ? lookUpKey(value) : null);
  return { event, caller: key(caller), actor: key(actor), job_id: key(job_id), tool: key(tool) };
}

type Saved = Pick<Row, "job_id" | "hashes">;

/** The entries so far of the jobs that end with these drafts. */
async function readTrails(db: Db, drafts: readonly EntryDraft[]): Promise<Saved[]> {
  const ending = new Set(drafts.flatMap(({ event, job_id }) => (event === "job.ended" && job_id) || []));
  return (await Promise.all([...ending].map((jobId) => selectTrail(db, jobId)))).flatMap(({ rows }) => rows);
}

function sealTrail(saved: readonly Saved[], jobId: string, unsaved: readonly Row[]): Json {
  const trail = [...saved, ...unsaved].filter((row) => row.job_id === jobId);
  return sealOf(trail.map(({ hashes }) => hashes.subarray(0, HASH_BYTES)));
}

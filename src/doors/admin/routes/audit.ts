import { z } from "zod";
import { AUDIT_TOPIC } from "../../../audit/audit-log.ts";
import { readContent } from "../../../audit/content.ts";
import type { Anchors } from "../../../audit/create-anchors.ts";
import { CSV_HEADER, csvLine } from "../../../audit/csv.ts";
import type { Entry } from "../../../audit/entry.ts";
import { entriesBefore, findEntries, type Search, scanEntries, valuesOf } from "../../../audit/find-entries.ts";
import type { Ground } from "../../../audit/ground.ts";
import { leafAt } from "../../../audit/prove.ts";
import { entrySchema } from "../../../audit/receipt.ts";
import { sizeOfLog } from "../../../audit/tree/stored.ts";
import { parseJson } from "../../../json/parse.ts";
import { waitFor } from "../../../store/wait-for.ts";
import { type Route, route } from "../route.ts";
import { streamOf } from "../stream-of.ts";
import { auditProofRoutes, position, seqOf } from "./audit-proofs.ts";

const HEARTBEAT_MS = 15_000;
const VALUES_SUGGESTED = 200;

// A form sends the fields that were left empty too.
const unlessEmpty = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (value === "" ? undefined : value), schema.optional());
const text = unlessEmpty(z.string());
const time = unlessEmpty(
  z.union([z.iso.datetime({ offset: true }), z.iso.date()], "must be a date, or a time such as 2030-01-31T12:00:00Z"),
);

const fields = z.object({ caller: text, actor: text, tool: text, event: text, job_id: text });
const filters = fields.extend({
  since: time.describe("Entries made at or after this time."),
  until: time.describe("Entries made before this time."),
  before: position.optional().describe("Entries whose `seq` is below this."),
});

const entryView = z.object({
  id: z.string(),
  state: z.enum(["kept", "expired", "none"]).describe("What became of its content."),
  entry: entrySchema,
  content: z.unknown(),
});
export type EntryView = z.output<typeof entryView>;

export function auditRoutes(parts: Ground & { anchors: Anchors }): Route[] {
  const { store, clock } = parts;
  const db = store.read;

  async function searchOf({ since, until, before = Infinity, ...wanted }: z.output<typeof filters>): Promise<Search> {
    const start = since ? await entriesBefore(db, Date.parse(since)) : 0;
    const end = until ? await entriesBefore(db, Date.parse(until)) : await sizeOfLog(db);
    return { ...wanted, start, end: Math.min(end, before) };
  }

  async function* lines(search: Search, lineOf: (leaf: string, seq: number) => string, header = "") {
    if (header) yield header;
    for await (const rows of scanEntries(db, search)) yield rows.map(({ leaf, seq }) => lineOf(leaf, seq)).join("");
  }

  async function* feed(wanted: z.output<typeof fields>, from: number, signal: AbortSignal) {
    yield ": open\n\n";
    for (let start = from; !signal.aborted; ) {
      const wait = { topic: AUDIT_TOPIC, signal, until: clock.now() + HEARTBEAT_MS };
      const grown = await waitFor(parts, wait, () => sizeOfLog(db).then((size) => (size > start ? size : undefined)));
      const end = grown ?? start;
      // The comment keeps a proxy from cutting a feed on which nothing matches.
      yield* lines({ ...wanted, start, end }, (leaf, seq) => `id: ${seq}\ndata: ${leaf}\n\n`, ":\n\n");
      start = end;
    }
  }

  return [
    route({
      method: "GET",
      path: "/audit/export",
      summary: "The log's leaves, oldest first, one a line. Only an export without filters can be verified",
      role: "auditor",
      query: filters,
      returns: "application/x-ndjson",
      async handle({ query }) {
        const leaves = lines(await searchOf(query), (leaf) => `${leaf}\n`);
        return streamOf(leaves, "application/x-ndjson", "propylon-audit.jsonl");
      },
    }),
    route({
      method: "GET",
      path: "/audit/export.csv",
      summary: "The log for a spreadsheet, oldest first",
      role: "auditor",
      query: filters,
      returns: "text/csv",
      async handle({ query }) {
        const rows = lines(await searchOf(query), (leaf) => csvLine(JSON.parse(leaf)), CSV_HEADER);
        return streamOf(rows, "text/csv; charset=utf-8", "propylon-audit.csv");
      },
    }),
    route({
      method: "GET",
      path: "/audit/entries",
      summary: "A page of entries, newest first. Pass `next` as `before` until it is null, even after a short page",
      role: "auditor",
      query: filters.extend({ limit: position.pipe(z.int().min(1).max(1000)).default(100) }),
      returns: z.object({ items: z.array(entrySchema), next: z.int().nullable() }),
      async handle({ query: { limit, ...wanted } }) {
        const { rows, rest } = await findEntries(db, await searchOf(wanted), "desc", limit);
        return {
          items: rows.map(({ leaf }) => JSON.parse(leaf)),
          next: rest && rest.end > rest.start ? rest.end : null,
        };
      },
    }),
    route({
      method: "GET",
      path: "/audit/entries/:seq",
      summary: "One entry, with its content while that is kept",
      role: "auditor",
      returns: entryView,
      async handle({ param }) {
        const entry: Entry = JSON.parse(await leafAt(db, seqOf(param("seq"))));
        const kept = await readContent(db, entry.seq);
        const state = kept ? "kept" : entry.content_hash ? "expired" : "none";
        return { id: String(entry.seq), state, entry, content: kept ? readable(kept.body) : null } as const;
      },
    }),
    route({
      method: "GET",
      path: "/audit/feed",
      summary: "New entries as server-sent events. After a break, go on with `after`",
      role: "auditor",
      query: fields.extend({ after: position.optional().describe("The last `seq` seen. Unset: from now on.") }),
      returns: "text/event-stream",
      async handle({ query: { after, ...wanted }, signal }) {
        const from = after === undefined ? await sizeOfLog(db) : after + 1;
        return streamOf(feed(wanted, from, signal), "text/event-stream");
      },
    }),
    route({
      method: "GET",
      path: "/audit/values",
      summary: "Values that the filters can take, up to 200 of each",
      role: "auditor",
      returns: z.record(z.enum(["caller", "actor", "tool", "event"]), z.array(z.string())),
      handle: async () => ({
        caller: await valuesOf(db, "caller", VALUES_SUGGESTED),
        actor: await valuesOf(db, "actor", VALUES_SUGGESTED),
        tool: await valuesOf(db, "tool", VALUES_SUGGESTED),
        event: await valuesOf(db, "event", VALUES_SUGGESTED),
      }),
    }),
    ...auditProofRoutes(parts),
  ];
}

/** Content that is nested too deeply to parse is shown as the text it is. */
function readable(body: string): unknown {
  try {
    return parseJson(body);
  } catch {
    return body;
  }
}

import { existsSync } from "node:fs";
import { z } from "zod";
import type { Anchors } from "../../../../audit/create-anchors.ts";
import { consistencyOf, makeExcerpt, makeReceipt, proveEntry } from "../../../../audit/prove.ts";
import { consistencySchema, entryProofSchema, receiptSchema } from "../../../../audit/receipt.ts";
import { sizeOfLog } from "../../../../audit/tree/stored.ts";
import type { Context } from "../../../../context.ts";
import { rfc3339 } from "../../../../lib/text/time.ts";
import { type Route, route, Stream, time, whole } from "../../route.ts";
import { filters, searchOf, seqOf } from "./search.ts";

/** Only a clone has the script behind `npm start`, and only there is `propylon` not on the PATH. */
const COMMAND = existsSync(new URL("../../../../../scripts/start.mjs", import.meta.url)) ? "npx propylon" : "propylon";

const proofOptions = z.strictObject({
  content: z.stringbool().default(false).describe("Disclose prompts, arguments and results."),
  from: whole().optional().describe("The size of a checkpoint that the reader holds. Unset: the last one anchored."),
});

const anchor = z.object({
  id: z.string(),
  state: z.enum(["current", "behind", "failing"]),
  kind: z.enum(["file", "url"]),
  target: z.string(),
  size: z.int().describe("How many entries it has a checkpoint for."),
  anchored_at: time.nullable(),
  lag_seconds: z.number().describe("How long the oldest entry that it lacks has waited."),
  error: z.string().nullable(),
});

const logView = z.object({
  id: z.string().describe("The origin."),
  state: z.enum(["unanchored", "anchored", "failing"]),
  key: z.string(),
  command: z.enum(["propylon", "npx propylon"]).describe("What runs the verifier here: the second, in a clone."),
  size: z.int(),
  anchor_seconds: z.number(),
  keep_content_days: z.number(),
  anchors: z.array(anchor),
});
export type LogView = z.output<typeof logView>;

const checkpointView = z.object({
  id: z.string().describe("The origin."),
  state: z.literal("signed"),
  size: z.int(),
  root: z.string(),
  note: z.string().describe("The signed note: the text of a checkpoint file."),
});
export type CheckpointView = z.output<typeof checkpointView>;

export function auditProofRoutes({ store, settings, anchors }: Context & { anchors: Anchors }): Route[] {
  const { notary } = anchors;
  return [
    route({
      method: "GET",
      path: "/audit",
      summary: "The log's origin, key and size, and how its anchors stand",
      role: "auditor",
      returns: logView,
      async handle() {
        const states = await anchors.states();
        const failing = states.some(({ state }) => state === "failing");
        const { anchor_seconds, keep_content_days } = settings.current.audit;
        return {
          id: notary.origin,
          state: failing ? "failing" : states.length > 0 ? "anchored" : "unanchored",
          key: notary.verifierKey,
          command: COMMAND,
          size: await sizeOfLog(store.read),
          anchor_seconds,
          keep_content_days,
          anchors: states.map(({ at, ageMs, error = null, ...rest }) => ({
            ...rest,
            anchored_at: rfc3339(at ?? null),
            lag_seconds: Math.floor(ageMs / 1000),
            error,
          })),
        } as const;
      },
    }),
    route({
      method: "GET",
      path: "/audit/checkpoint",
      summary: "A signed checkpoint",
      role: "auditor",
      query: z.strictObject({ size: whole().optional().describe("Sign only this many entries. Unset: all.") }),
      returns: checkpointView,
      async handle({ query }) {
        const { origin, size, root, note } = await notary.checkpoint(query.size);
        return { id: origin, state: "signed", size, root: root.toString("base64"), note } as const;
      },
    }),
    route({
      method: "GET",
      path: "/audit/consistency",
      summary: "Proof that the log at one size begins with the log at a smaller one",
      role: "auditor",
      query: z.strictObject({ from: whole(), to: whole().optional() }),
      returns: consistencySchema.extend({ to: z.int(), checkpoint: z.string() }),
      async handle({ query }) {
        const { size, note } = await notary.checkpoint(query.to);
        return { ...(await consistencyOf(store.read, query.from, size)), to: size, checkpoint: note };
      },
    }),
    route({
      method: "GET",
      path: "/audit/entries/:seq/proof",
      summary: "One entry with proof that the log holds it, as a file that `audit verify` checks",
      role: "auditor",
      query: proofOptions,
      returns: entryProofSchema,
      handle: ({ param, query }) => proveEntry(store.read, notary, seqOf(param("seq")), query),
    }),
    route({
      method: "GET",
      path: "/audit/excerpt",
      summary: "The entries that match, oldest first, each with its proof, as a file that `audit verify` checks",
      role: "auditor",
      query: filters.extend({ from: proofOptions.shape.from }),
      returns: "application/x-ndjson",
      async handle({ query: { from, ...wanted } }) {
        const lines = await makeExcerpt(store.read, notary, await searchOf(store.read, wanted), from);
        return new Stream(lines, "application/x-ndjson", "propylon-excerpt.jsonl");
      },
    }),
    route({
      method: "GET",
      path: "/audit/receipts/:job_id",
      summary: "Every entry of a job that has ended, with proofs, as a file that `audit verify` checks",
      role: "auditor",
      query: proofOptions,
      returns: receiptSchema,
      handle: ({ param, query }) => makeReceipt(store.read, notary, param("job_id"), query),
    }),
  ];
}

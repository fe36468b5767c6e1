// The two documents that carry entries with their proofs: a job's receipt, and the proof of one entry.
import { z } from "zod";
import type { Entry } from "./entry.ts";
import { sealOf } from "./tree/hash.ts";
import type { Tree } from "./tree/proofs.ts";

export const entrySchema = z.looseObject({
  seq: z.int().min(0),
  time: z.string(),
  event: z.string(),
}) as unknown as z.ZodType<Entry>;

// Base64 of 32 bytes. The last letter has two bits to spare, which must be zero for a hash to have one spelling.
const hash = z.string().regex(/^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/);
const hashes = z.array(hash);

const proven = {
  entry: entrySchema,
  proof: hashes.describe("The entry's inclusion proof, against `checkpoint`."),
  content: z
    .strictObject({ salt: z.string().regex(/^[0-9a-f]{32}$/), body: z.string() })
    .optional()
    .describe("What `content_hash` is the hash of."),
};

export const consistencySchema = z.strictObject({ from: z.int().min(0), root: hash, proof: hashes });

const anchored = {
  checkpoint: z.string(),
  consistency: consistencySchema.describe(
    "Proves that `checkpoint` extends the log that had `from` entries and this `root`.",
  ),
};

export const entryProofSchema = z.strictObject({
  format: z.literal("propylon-proof/1"),
  id: z.string(),
  state: z.literal("included"),
  ...proven,
  ...anchored,
});

export const receiptSchema = z.strictObject({
  format: z.literal("propylon-receipt/1"),
  id: z.string(),
  state: z.string(),
  caller: z.string().nullable(),
  actor: z.string().nullable(),
  cost_usd: z.number().nullable(),
  approvals: z.array(
    z.strictObject({
      id: z.string(),
      state: z.string(),
      tool: z.string().nullable(),
      operator: z.string().nullable(),
    }),
  ),
  entries: z.array(z.strictObject(proven)),
  ...anchored,
  statement: z.string().describe("A signed note that lists every entry of the job, those after its end too."),
});

export type EntryProof = z.output<typeof entryProofSchema>;
export type Receipt = z.output<typeof receiptSchema>;
export type Proven = Receipt["entries"][number];

/** The head of a receipt. A verifier works it out again from the entries, so entries that a release could make must keep their summary. */
export function summaryOf(ended: Entry, entries: readonly Entry[]) {
  const asked = entries.filter(({ event }) =>
    ["approval.requested", "approval.carried", "allowance.used"].includes(event),
  );
  const approvals = [...new Map(asked.map(({ approval_id = "", tool = null }) => [approval_id, tool]))].map(
    ([id, tool]) => {
      const own = entries.filter(({ approval_id }) => approval_id === id);
      // It was approved before its job took it over.
      const carried = own.find(({ event, outcome }) => event === "approval.carried" && outcome);
      const given = own.find(({ event }) => ["approval.decided", "allowance.used", "write.closed"].includes(event));
      const answer = own.find(({ reason }) => reason === "taken_back") ?? carried ?? given;
      const state = answer?.event === "allowance.used" ? "allowed" : answer?.outcome;
      return { id, state: state ?? "pending", tool, operator: answer?.operator ?? null };
    },
  );
  const { job_id: id = "", outcome: state = "ended", caller = null, actor = null, cost_usd = null } = ended;
  return { id, state, caller, actor, cost_usd, approvals };
}

/** The text of a receipt's `statement`. Its first line keeps it from ever passing for a checkpoint. */
export function statementText(jobId: string, { size }: Tree, leafHashes: readonly Buffer[]): string {
  const { count, hash } = sealOf(leafHashes);
  return `propylon-receipt/1\njob ${jobId}\nlog size ${size}\nentries ${count} ${hash}\n`;
}

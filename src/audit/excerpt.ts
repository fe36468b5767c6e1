// An excerpt: some of the log's entries, each with its proof, as JSON Lines. It is made and checked a line at a time.
import { z } from "zod";
import { entryProofSchema } from "./receipt.ts";

export const EXCERPT_FORMAT = "propylon-excerpt/1";

/** The first line. It does not name the filters, which nothing would prove. */
export const excerptHeadSchema = entryProofSchema
  .pick({ checkpoint: true, consistency: true })
  .extend({ format: z.literal(EXCERPT_FORMAT) });

export const excerptEntrySchema = entryProofSchema.pick({ entry: true, proof: true });

/** The last line. It is not signed, and only shows up a download that broke off. */
export const excerptEndSchema = z.strictObject({ entries: z.int() });

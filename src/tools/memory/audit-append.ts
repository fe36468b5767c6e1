import { randomBytes } from "node:crypto";
import canonicalize from "canonicalize";
import { z } from "zod";
import { type Entry, under } from "../../audit/entry.ts";
import { leafHash } from "../../audit/tree/hash.ts";
import type { Context } from "../../context.ts";
import { answerWith, type Tool } from "../../core/index.ts";
import { deferred } from "../../lib/async/index.ts";
import { agentKeysTool, withActor } from "./agentkeys.ts";

export function auditAppend({ log }: Context): Tool {
  return agentKeysTool({
    name: "agentkeys_audit_append",
    effect: "read",
    ifWithheld: "The note is on record. Do not send it again.",
    description: "Add a note in your own words to the audit log, such as a decision and why you made it.",
    annotations: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
    input: withActor({
      event: z.union([z.looseObject({}), z.string()]).describe("What happened, as an object or a sentence."),
    }),
    async run(_args, { grant, args }) {
      const note_id = randomBytes(16).toString("hex");
      const recorded = deferred<Entry>();
      const stopHearing = log.onEntry((entry) => entry.note_id === note_id && recorded.resolve(entry));
      try {
        // The words go beside the entry and never into it, so that they cannot pose as an event or an author.
        await log.record({ event: "agent.noted", ...under(grant), note_id, content: { event: args.event } });
        const leaf = canonicalize(await recorded.promise) as string;
        return answerWith({ ok: true, envelope_hash: leafHash(leaf).toString("hex") });
      } finally {
        stopHearing();
      }
    },
  });
}

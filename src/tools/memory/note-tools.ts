import { z } from "zod";
import { under } from "../../audit/entry.ts";
import type { Context } from "../../context.ts";
import { answerWith, type Outcome, type Tool, type ToolRequest } from "../../core/index.ts";
import { agentKeysTool, mayUse, withActor } from "./agentkeys.ts";
import { addVersion, readVersions } from "./notes.ts";

const namespace = z.string().min(1).max(200).describe("The subject of the note, such as travel.");

export function noteTools({ settings, store, log, clock }: Context): Tool[] {
  async function violation({ grant, name }: ToolRequest, namespace: string): Promise<Outcome> {
    const entry = { ...under(grant), tool: name, outcome: "denied", reason: "namespace_violation" };
    await log.record({ event: "memory.refused", ...entry, content: { namespace } });
    return answerWith({ ok: false, namespace_violation: true });
  }

  return [
    agentKeysTool({
      name: "agentkeys_memory_get",
      effect: "read",
      description: "Read what is remembered about the user in one namespace. It is empty until something is put there.",
      annotations: { readOnlyHint: true, openWorldHint: false },
      input: withActor({ namespace }),
      async run({ namespace }, request) {
        const { grant } = request;
        if (!mayUse(settings.current, grant, namespace)) return violation(request, namespace);
        const [note] = await readVersions(store.read, { owner: grant.owner, namespace }, { limit: 1 });
        return answerWith({ ok: true, namespace, content: note?.content ?? "" });
      },
    }),

    agentKeysTool({
      name: "agentkeys_memory_put",
      effect: "allowed_write",
      honoursKey: true,
      description:
        "Replace what is remembered about the user in one namespace. Read it first, and keep what is still true.",
      annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: true, openWorldHint: false },
      input: withActor({ namespace, content: z.string().describe("The whole new note.") }),
      async run({ namespace, content }, request) {
        const { grant, idempotencyKey = null } = request;
        if (!mayUse(settings.current, grant, namespace)) return violation(request, namespace);
        const note = {
          content: settings.redact(content),
          writeId: idempotencyKey,
          jobId: grant.job?.id ?? null,
          writtenAt: clock.now(),
        };
        await log.commit((tx) => addVersion(tx, { owner: grant.owner, namespace }, note));
        return answerWith({ ok: true, namespace });
      },
    }),
  ];
}

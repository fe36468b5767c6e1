import { z } from "zod";
import type { Calls } from "../../calls/calls.ts";
import type { Context } from "../../context.ts";
import { answerWith, type Tool, type ToolSource, undotted } from "../../core/index.ts";
import { objectOf } from "../../lib/json/index.ts";
import { agentKeysTool, mayUse, namespacesOf, withActor } from "./agentkeys.ts";
import { auditAppend, noteTools } from "./tools.ts";

type MemoryParts = Context & Pick<Calls, "explain" | "list">;

const VERDICTS = { allow: "accept", deny: "deny", approve: "ask_parent" } as const;

/** The five AgentKeys tools. A server in the fleet that has one of the same name takes its place. */
export function createMemory(parts: MemoryParts): ToolSource {
  const notes = noteTools(parts);
  const tools = [whoami(parts), ...notes, permissionCheck(parts, notes), auditAppend(parts)];
  return { tools: () => tools };
}

function whoami({ settings, list }: MemoryParts): Tool {
  return agentKeysTool({
    name: "agentkeys_identity_whoami",
    effect: "read",
    description: "Say whom you act for, and which tools and memory namespaces you may use.",
    annotations: { readOnlyHint: true, openWorldHint: false },
    input: withActor({}),
    async run(_args, { grant }) {
      const { caller, actor } = grant.owner;
      const scopes = [
        ...list(grant).map(({ name }) => String(name)),
        ...namespacesOf(settings.current, grant).map((namespace) => `memory:${namespace}`),
      ];
      return answerWith({ omni: actor || caller, display_name: actor || caller, vendor: caller, scopes });
    },
  });
}

function permissionCheck({ settings, explain }: MemoryParts, notes: readonly Tool[]): Tool {
  return agentKeysTool({
    name: "agentkeys_permission_check",
    effect: "read",
    description:
      "Ask whether a tool call would be allowed, without making it. The verdict is accept, deny, or ask_parent when a person must approve it first.",
    annotations: { readOnlyHint: true, openWorldHint: false },
    input: withActor({
      scope: z.string().describe("The tool's name."),
      params: z.looseObject({}).nullish().describe("The arguments that you would call it with."),
    }),
    async run({ scope }, { grant, args: { params } }) {
      // As they were sent, every digit included, which is how the rules would see them.
      const args = objectOf(params);
      const { verdict, reason, explanation } = await explain(grant, { name: scope, args });
      const touchesNote = verdict !== "deny" && notes.some(({ name }) => name === undotted(scope));
      if (touchesNote && !mayUse(settings.current, grant, String(args.namespace))) {
        const explanation = "That namespace is not one of those that you may use.";
        return answerWith({ verdict: "deny", reason: "namespace_violation", explanation });
      }
      return answerWith({ verdict: VERDICTS[verdict], reason, explanation });
    },
  });
}

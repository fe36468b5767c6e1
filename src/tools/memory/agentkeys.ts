import { z } from "zod";
import type { Settings } from "../../config/settings.ts";
import type { Grant, Tool } from "../../core/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import { admits } from "../../lib/text/wildcard.ts";
import { checkActor, type OwnTool, ownTool, withFieldsAt } from "../own-tool.ts";

const actor = z.string().nullish().describe("Leave it out. If given, it must be the end user that you act for.");

/** The arguments of an AgentKeys tool. Each may name the actor, which can never choose whose data is used. */
export const withActor = <Shape extends z.ZodRawShape>(shape: Shape) => z.looseObject({ ...shape, actor });

export function agentKeysTool<Args extends { actor?: string | null; actor_omni?: unknown }>(
  tool: Omit<OwnTool<Args>, "server">,
): Tool {
  return ownTool<Args>({
    ...tool,
    server: "agentkeys",
    isLocal: true,
    async run(args, request) {
      for (const named of [args.actor, args.actor_omni]) checkActor(request.grant.owner, named);
      return tool.run(args, request);
    },
  });
}

/** The namespaces that a grant holds today. They may be patterns, unless a job's request named them. */
export function namespacesOf({ callers }: Settings, { owner, job }: Grant): readonly string[] {
  const patterns = callers.get(owner.caller)?.memory ?? [];
  return job ? job.memory.filter((namespace) => admits(patterns, namespace)) : patterns;
}

export function mayUse(settings: Settings, grant: Grant, namespace: string): boolean {
  const granted = namespacesOf(settings, grant);
  return grant.job && !grant.job.memoryIsCallers ? granted.includes(namespace) : admits(granted, namespace);
}

/** A tool's definition, with the grant's namespaces in its argument `namespace`. An agent that has none is not shown the tool. */
export function listingNamespaces(settings: Settings, grant: Grant, definition: JsonObject): JsonObject | undefined {
  const granted = namespacesOf(settings, grant);
  if (granted.length === 0) return grant.agent === null ? definition : undefined;
  const choices = granted.some((namespace) => namespace.includes("*"))
    ? { description: `The subject of the note: a name that fits ${granted.join(" or ")}, where * stands for any text.` }
    : { enum: granted };
  return withFieldsAt(definition, ["inputSchema", "properties", "namespace"], choices);
}

import type { CallerSettings } from "../config/schema/people.ts";
import type { Settings } from "../config/settings.ts";
import { type Grant, type JobTerms, type Owner, type Tool, undotted } from "../core/index.ts";
import { admits } from "../lib/text/wildcard.ts";

/** The part of a grant that decides its scope. A stored write has it too. */
export interface Scoped extends Pick<Grant, "owner" | "agent"> {
  readonly job: Pick<JobTerms, "tools" | "narrowedTo"> | null;
}

export type Named = Pick<Tool, "name" | "spelling" | "reach">;

type Split = { readonly names: ReadonlySet<string>; readonly wildcards: readonly string[] };

// So that a list of a thousand names costs a call no more than a list of one.
const splits = new WeakMap<readonly string[], Split>();

function splitOf(patterns: readonly string[]): Split {
  let split = splits.get(patterns);
  if (!split) {
    const plain = patterns.map(undotted);
    split = { names: new Set(plain), wildcards: plain.filter((pattern) => pattern.includes("*")) };
    splits.set(patterns, split);
  }
  return split;
}

/** Whether a list of tool names from the settings or a request admits a tool, in any of its spellings. */
export function listsTool(patterns: readonly string[], { name, spelling }: Named): boolean {
  const { names, wildcards } = splitOf(patterns);
  return names.has(name) || admits(wildcards, name) || (spelling !== undefined && admits(patterns, spelling));
}

/** An owner's entry in today's settings; undefined once its caller or its actor has been taken out of them. */
export function callerOf({ callers }: Settings, owner: Owner): CallerSettings | undefined {
  const caller = callers.get(owner.caller);
  // A caller without `actors` can still have some: each visitor that Cloudflare Access lets in by a wildcard is one.
  return caller?.actors && owner.actor !== "" && !admits(caller.actors, owner.actor) ? undefined : caller;
}

/** Whether today's settings, and the job's own terms if there is one, let the grant see and call the tool. */
export function inScope(settings: Settings, { owner, agent, job }: Scoped, tool: Named): boolean {
  const caller = callerOf(settings, owner);
  if (!caller) return false;
  // A job's calls are held until they end, so it has nothing to check on.
  if (tool.reach === "everyone") return job === null;
  if (tool.reach === "lane") return agent !== null;
  if ((tool.reach === "job" || tool.reach === "gateway") && job === null) return false;
  if (tool.reach === "direct" && agent !== null) return false;

  const grants = (list: readonly string[]) =>
    tool.reach === "exact" ? list.includes(tool.name) : listsTool(list, tool);
  if (!grants(agent === null ? caller.tools : caller.job_tools)) return false;
  return job === null || (grants(job.tools) && (job.narrowedTo === null || listsTool(job.narrowedTo, tool)));
}

import { REDACTED } from "../config/redactor.ts";
import type { Context } from "../context.ts";
import { type Grant, Refusal, type Tool } from "../core/index.ts";
import { type JsonObject, mapText } from "../lib/json/index.ts";
import type { Policy } from "../policy/policy.ts";
import type { Ruling } from "../policy/rules.ts";
import { CONNECT, hostsWrittenIn, isUnclear, listingFor, nameOf, targetsHanded } from "../policy/web-addresses.ts";
import { readTask } from "../store/read-task.ts";
import type { AgentTool } from "./calls.ts";

export const NETWORK_CONNECT: AgentTool = {
  name: CONNECT,
  effect: "connection",
  definition: {
    description: "A job connects to a host. An approval covers that host for the rest of the job.",
    inputSchema: {
      type: "object",
      properties: { host: { type: "string" }, port: { type: "integer" } },
      required: ["host", "port"],
    },
  },
};

/** A host that the caller's `hosts` list is allowed as a read is: unless a rule says otherwise. */
export const connectionTool = (isListed: boolean): AgentTool =>
  isListed ? { ...NETWORK_CONNECT, effect: "read" } : NETWORK_CONNECT;

/**
 * An address can carry data to its host. So where a job hands one to a read, the host is ruled on as a connection would be,
 * and the strictest of those rulings takes the place of the read's own.
 */
export async function ruleOnAddresses(
  { settings, store, policy }: Context & { policy: Policy },
  grant: Grant,
  tool: Tool,
  args: JsonObject,
  own: Ruling,
): Promise<Ruling> {
  const { job, owner } = grant;
  if (!job || tool.isLocal || tool.effect !== "read") return own;
  const targets = own.verdict === "allow" && own.rule?.names(tool) ? [] : targetsHanded(tool.definition, args);
  if (targets.length === 0) return own;

  const written = hostsWrittenIn((await readTask(store.read, job.id)) ?? "");
  const asking = new Map<string, Ruling>();
  for (const target of targets) {
    const isListed =
      !isUnclear(target) && (written.has(nameOf(target)) || listingFor(settings.current, grant, target) !== undefined);
    const ruling = policy.decideHost(owner, target, isListed);
    if (ruling.verdict === "deny") return ruling;
    if (ruling.verdict === "approve") asking.set(nameOf(target), ruling);
  }
  if (asking.size === 0) return own;
  // Where the read's own rule asks for a person, that stands. The hosts' rules must still admit whoever decides.
  const ownRule = own.verdict === "approve" ? own.rule : undefined;
  const [rule, another] = new Set([...asking.values()].flatMap((one) => one.rule ?? []));
  // One request has one rule, with its approvers.
  if (another && !ownRule)
    throw new Refusal(
      "denied",
      "hosts_differ",
      "These addresses need different approvals. Nothing was done. Ask for one host at a time.",
    );
  // A host's name is in lower case, in which a secret would not be known again.
  const hosts = mapText(args, settings.redact) === args ? [...asking.keys()] : [REDACTED];
  return {
    verdict: "approve",
    reason: "web_address",
    rule: ownRule ?? rule,
    oncePer: own.oncePer,
    hosts,
    targets,
    hasOwnRule: ownRule && true,
  };
}

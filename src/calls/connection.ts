import type { Context } from "../context.ts";
import type { Grant, Tool } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { Policy } from "../policy/policy.ts";
import type { Ruling } from "../policy/rules.ts";
import { hostsWrittenIn, listing, nameOf, targetsHanded } from "../policy/web-addresses.ts";
import type { Db } from "../store/store.ts";
import { CONNECT } from "../writes/write.ts";
import { type AgentTool, asTool } from "./calls.ts";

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
  if (!job || tool.isLocal || tool.effect !== "read" || own.verdict !== "allow") return own;
  const targets = own.rule?.names(tool) ? [] : targetsHanded(tool.definition, args);
  if (targets.length === 0) return own;

  const listed = settings.current.callers.get(owner.caller)?.hosts ?? [];
  const written = hostsWrittenIn(await taskOf(store.read, job.id));
  const asking: (Ruling & { host: string })[] = [];
  for (const target of targets) {
    const isListed = written.has(nameOf(target)) || listing(listed, target.host, target.port) !== undefined;
    const ruling = policy.decide(owner, asTool(grant, connectionTool(isListed)), target);
    if (ruling.verdict === "deny") return ruling;
    if (ruling.verdict === "approve") asking.push({ ...ruling, host: nameOf(target) });
  }
  if (asking.length === 0) return own;
  const rule = asking.find((one) => one.rule)?.rule;
  return {
    verdict: "approve",
    reason: "web_address",
    rule,
    oncePer: own.oncePer,
    hosts: asking.map(({ host }) => host),
  };
}

async function taskOf(db: Db, jobId: string): Promise<string> {
  const row = await db.selectFrom("job_texts").select("task").where("job_id", "=", jobId).executeTakeFirst();
  return row ? JSON.parse(row.task) : "";
}

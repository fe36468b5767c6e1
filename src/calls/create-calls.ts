import { under } from "../audit/entry.ts";
import type { Budget } from "../budget/budget.ts";
import type { Context } from "../context.ts";
import {
  type CallAnswer,
  type Grant,
  type Listeners,
  Refusal,
  type ResourceSource,
  type Service,
  stoppedRefusal,
  type Tool,
  type ToolCall,
  type ToolSource,
} from "../core/index.ts";
import { type JsonObject, mapText } from "../lib/json/index.ts";
import { merge } from "../lib/merge.ts";
import { admits } from "../lib/text/wildcard.ts";
import { oncePerFaults } from "../policy/once-per.ts";
import type { Policy } from "../policy/policy.ts";
import type { Ruling } from "../policy/rules.ts";
import { inScope } from "../policy/scope.ts";
import { findCover } from "../writes/allowances/cover.ts";
import { askAhead } from "../writes/ask-ahead.ts";
import { holdMsOf } from "../writes/await-write.ts";
import { frozenRefusal, readFreeze } from "../writes/freeze.ts";
import { isAgentsConnection, writeRequest } from "../writes/request.ts";
import { redacting } from "../writes/run-tool.ts";
import { createSender } from "../writes/sender.ts";
import { release, write } from "../writes/submit.ts";
import type { WriteRequest } from "../writes/write.ts";
import { createApprovalCheck } from "./approval-check.ts";
import { asTool, type Calls } from "./calls.ts";
import { createCatalog, createListing, instructionsFor } from "./catalog.ts";
import { createArgumentCheck } from "./check-arguments.ts";
import { ruleOnAddresses } from "./connection.ts";
import { dropNulls } from "./drop-nulls.ts";
import { read } from "./read.ts";
import { createRefuser, deniedBy, explainRuling, unknownTool } from "./refusals.ts";
import { takeCapability } from "./take-capability.ts";

export interface CallParts extends Context {
  readonly policy: Policy;
  readonly budget: Budget;
  /** In order of precedence. More may be added until the first call. */
  readonly sources: readonly ToolSource[];
  readonly resources: ResourceSource;
}

const isRead = (tool: Tool, { verdict }: Ruling) => tool.effect === "read" && verdict === "allow";

/** A model rewords, so a resumed job's write cannot be told from one that was already sent. A connection is not one write. */
const mayRepeat = ({ job }: Grant, tool: Tool) =>
  job?.wroteWith?.includes(tool.name) && tool.effect !== "read" && !isAgentsConnection(tool);

const askedOfPerson = (ruling: Ruling): Ruling =>
  ruling.verdict === "approve"
    ? { ...ruling, mayRepeat: true }
    : { verdict: "approve", reason: "default_write", oncePer: ruling.oncePer, mayRepeat: true };

/** The one path of a tool call: scope → arguments → rules → approval → budget → dispatch → record. */
export function createCalls(given: CallParts): Calls & Service {
  const approvalCheck = createApprovalCheck(given);
  const catalog = createCatalog(() => [approvalCheck, ...given.sources]);
  const refuse = createRefuser(given);
  const parts = { ...given, catalog, refuse, sender: createSender({ ...given, findTool: catalog.find }) };
  const { settings, store, log, policy, tracer } = parts;
  const checkArguments = createArgumentCheck();
  const list = createListing(parts);

  async function takePath(
    grant: Grant,
    found: Tool | undefined,
    call: ToolCall,
    capability: string | undefined,
  ): Promise<CallAnswer> {
    admit(grant, found);
    const tool = scope(grant, found, call.name);
    await checkArguments(tool, call.args);
    const ruling = await rulesAndHosts(grant, tool, call.args);
    const listeners = redacting(parts, call);
    if (!isRead(tool, ruling))
      return write(parts, { grant, tool, request: await previewed(grant, tool, call, ruling), capability, listeners });
    return readTool(grant, tool, call, listeners);
  }

  function findCallable(name: string): Tool | undefined {
    const tool = catalog.find(name);
    return tool?.reach === "gateway" ? undefined : tool;
  }

  function admit(grant: Grant, tool?: Tool): void {
    if (tool?.stops && inScope(settings.current, grant, tool)) return;
    const refusal =
      log.failure ?? policy.admit(grant.owner.caller) ?? (grant.signal.aborted ? stoppedRefusal() : undefined);
    if (refusal) throw refusal;
  }

  function scope(grant: Grant, tool: Tool | undefined, name: string): Tool {
    if (!tool || !inScope(settings.current, grant, tool)) throw unknownTool(name);
    return tool;
  }

  function rules(grant: Grant, tool: Tool, args: JsonObject): Ruling {
    const ruling = policy.decide(grant.owner, tool, args);
    if (ruling.verdict === "deny") throw deniedBy(ruling);
    return mayRepeat(grant, tool) ? askedOfPerson(ruling) : ruling;
  }

  async function rulesAndHosts(grant: Grant, tool: Tool, args: JsonObject): Promise<Ruling> {
    const ruling = await ruleOnAddresses(parts, grant, tool, args, rules(grant, tool, args));
    if (ruling.verdict === "deny") throw deniedBy(ruling);
    return ruling;
  }

  async function previewed(grant: Grant, tool: Tool, call: ToolCall, ruling: Ruling): Promise<WriteRequest> {
    const request = writeRequest(grant, tool, call, ruling);
    if (!tool.preview) return request;
    return { ...request, facts: mapText(await tool.preview(call.args, grant), settings.redact) };
  }

  /** The request that a call would make, if it would need a person. */
  async function requestFor(grant: Grant, asked: ToolCall): Promise<WriteRequest[]> {
    const tool = scope(grant, findCallable(asked.name), asked.name);
    const call = { ...asked, args: dropNulls(tool, asked.args) };
    await checkArguments(tool, call.args);
    const ruling = await rulesAndHosts(grant, tool, call.args);
    return ruling.verdict === "approve" ? [await previewed(grant, tool, call, ruling)] : [];
  }

  function readTool(grant: Grant, tool: Tool, call: ToolCall, { onProgress, onLog }: Listeners): Promise<CallAnswer> {
    const { args, meta, continuation } = call;
    const entry = { event: "tool.called", tool: tool.name, server: tool.server } as const;
    const asked = { arguments: args, ...continuation };
    return read(parts, {
      grant,
      entry,
      asked,
      price: tool.price,
      stops: tool.stops,
      ifWithheld: tool.ifWithheld,
      run: () => tool.run({ name: tool.name, args, meta, continuation, grant, onProgress, onLog }),
    });
  }

  const refused = async (grant: Grant, name: string, thrown: unknown, args?: JsonObject): Promise<CallAnswer> => ({
    kind: "refusal",
    refusal: await refuse(grant, name, thrown, args),
  });

  return {
    start: parts.sender.start,
    stop: parts.sender.stop,
    list,
    instructions: (grant) => instructionsFor(catalog, list(grant)),
    // Counted like any call, or malformed ones could fill the log at any rate.
    refuse: (grant, name, refusal, args) => refused(grant, name, policy.admit(grant.owner.caller) ?? refusal, args),
    offers: (grant, tool) => inScope(settings.current, grant, asTool(grant, tool)),

    async call(grant, asked) {
      const tool = findCallable(asked.name);
      const { args, capability } = takeCapability(policy, grant, tool, dropNulls(tool, asked.args));
      const span = tracer.start(`tools/call ${tool?.name ?? "unknown"}`, grant.traceparent, {
        "propylon.caller": grant.owner.caller,
        "propylon.job_id": grant.job?.id,
      });
      const { traceparent } = span;
      const traced = traceparent === grant.traceparent ? grant : merge(grant, { traceparent });
      const answer = await takePath(traced, tool, { ...asked, args }, capability).catch((thrown) =>
        refused(grant, tool?.name ?? asked.name, thrown, args),
      );
      span.end({ "propylon.outcome": answer.kind === "refusal" ? answer.refusal.status : answer.kind });
      return answer;
    },

    find: catalog.find,

    async askAhead(grant, calls) {
      if (!grant.job || calls.length < 2) return undefined;
      // Whatever goes wrong here goes wrong again when the call is made, and is then answered and recorded.
      const requests = (await Promise.all(calls.map((call) => requestFor(grant, call).catch(() => [])))).flat();
      return requests.length < 2 ? undefined : askAhead(parts, grant, requests).catch(() => undefined);
    },

    async hasAllowance(grant, agentTool, args) {
      const tool = asTool(grant, agentTool);
      const request = writeRequest(grant, tool, { name: tool.name, args }, policy.decide(grant.owner, tool, args));
      return (await findCover(store.read, request, parts).catch(() => undefined)) !== undefined;
    },

    async leave(grant, call) {
      try {
        const tool = scope(grant, catalog.find(call.name), call.name);
        const request = { ...writeRequest(grant, tool, call, rules(grant, tool, call.args)), outlivesJob: true };
        return await write(parts, { grant, tool, request });
      } catch (thrown) {
        return refused(grant, call.name, thrown, call.args);
      }
    },

    async release(grant, agentTool, args, callId) {
      const tool = asTool(grant, agentTool);
      try {
        admit(grant);
        await checkArguments(scope(grant, tool, tool.name), args);
        const ruling = rules(grant, tool, args);
        if (isRead(tool, ruling) || agentTool.effect === "approved") {
          await log.record({
            event: "tool.called",
            ...under(grant),
            tool: tool.name,
            server: tool.server,
            call_id: callId,
            outcome: "released",
            content: { arguments: args },
          });
          return null;
        }
        const request = { ...writeRequest(grant, tool, { name: tool.name, args }, ruling), sender: "agent" as const };
        // A prompt cannot be asked again later, so it is held for as long as the agent keeps it open.
        return await release(
          parts,
          { grant, tool, request },
          agentTool.effect === "prompt" ? Infinity : holdMsOf(parts, grant),
        );
      } catch (thrown) {
        return refuse(grant, tool.name, thrown, args);
      }
    },

    async ask(request) {
      const { grant, method, params } = request;
      const visible = (server: string) =>
        admits(settings.current.callers.get(grant.owner.caller)?.resources_from ?? [], server);
      const run = () => parts.resources.ask({ ...request, ...redacting(parts, request) }, visible);
      try {
        admit(grant);
        const { _meta, ...asked } = params;
        const event = method.startsWith("resources/") ? "resource.read" : "prompt.read";
        return await read(parts, { grant, entry: { event, method }, asked: { params: asked }, run });
      } catch (thrown) {
        return refused(grant, method, thrown);
      }
    },

    async explain(grant, call, given) {
      try {
        const tool = scope(grant, given ?? findCallable(call.name), call.name);
        const { args } = takeCapability(policy, grant, tool, dropNulls(tool, call.args));
        await checkArguments(tool, args);
        const own = policy.decide(grant.owner, tool, args);
        const ruling = given || own.verdict === "deny" ? own : await ruleOnAddresses(parts, grant, tool, args, own);
        if (ruling.verdict !== "deny" && !isRead(tool, ruling) && (await readFreeze(store.read))) throw frozenRefusal();
        return explainRuling(ruling);
      } catch (thrown) {
        if (!(thrown instanceof Refusal)) throw thrown;
        return {
          verdict: "deny",
          reason: thrown.status === "invalid_arguments" ? thrown.status : thrown.reason,
          explanation: thrown.message,
        };
      }
    },

    ruleFaults() {
      const { rules, servers } = settings.current;
      return oncePerFaults(
        rules,
        [...catalog.all().values()].filter(({ server, reach }) => !servers.has(server) && reach !== "everyone"),
      );
    },

    toolsOf(server) {
      const names = [...catalog.all().values()].filter((tool) => tool.server === server).map((tool) => tool.name);
      return names.length > 0 || settings.current.servers.has(server) ? names : undefined;
    },
  };
}

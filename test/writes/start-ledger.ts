import { startGateway } from "../support/gateway.ts";
import { startUpstream } from "../support/upstream.ts";

/**
 * One server's own records. `keyed` acts once per idempotency key, and `plain` each time it is called. `faults` are
 * taken one a call, after the server has acted: "drop" loses the answer and "error" answers with one.
 */
async function startRecords() {
  const effects = [];
  const faults = [];
  const act = (honoursKey) => async (args, call) => {
    if (!honoursKey || !effects.some(({ key }) => key === call.key)) effects.push({ args, key: call.key });
    const fault = faults.shift();
    if (fault === "drop") call.drop();
    if (fault === "error") throw new Error("500 after the commit");
    await fault?.call?.();
    return { applied: args };
  };
  const tools = (honoursKey) =>
    Object.fromEntries(["ask", "allowed", "once", "script", "senior"].map((name) => [name, act(honoursKey)]));
  const [keyed, plain] = await Promise.all([startUpstream(tools(true)), startUpstream(tools(false))]);
  return { keyed, plain, effects, faults, tools, effectsOf: (id) => effects.filter(({ args }) => args.id === id) };
}

/** A gateway before those servers, with a rule for each way of writing. */
export async function startLedger(more = {}, options = {}) {
  const records = await startRecords();
  const settings = {
    servers: { keyed: { ...records.keyed.entry, idempotency: "meta" }, plain: records.plain.entry },
    callers: { phone: { tools: ["*"] }, laptop: { tools: ["*"] }, speaker: { tools: ["*"], actors: ["family-*"] } },
    operators: { oncall: { role: "approver" }, lead: { role: "approver" }, reader: { role: "auditor" } },
    rules: [
      { tools: ["*_allowed"], then: "allow" },
      { tools: ["*_once"], then: "approve", once_per: ["id"] },
      { tools: ["*_script"], then: "approve", once_per: ["id"], release: "capability" },
      { tools: ["*_senior"], then: "approve", approvers: ["lead"], reason: "Touches payments." },
    ],
    ...more,
  };
  const gateway = await startGateway(settings, options);
  return {
    ...records,
    gateway,
    settings,
    ask: async (tool, args, caller = "phone", call = {}) => (await gateway.call(caller, tool, args, call)).json,
    check: async (id, caller = "phone", call = {}) =>
      (await gateway.call(caller, "approval_check", { approval_id: id }, call)).json,
    decide: (verb, id, body = {}, as = "oncall") => gateway.api("POST", `/approvals/${id}/${verb}`, body, as),
    stateOf: async (id) => (await gateway.api("GET", `/approvals/${id}`)).body.state,
  };
}

import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { VERSION } from "../../config/version.ts";
import { ApiFault, type Visit, visitApi } from "./api-visit.ts";
import { APPLY_TOOL, type LabSettings } from "./environment.ts";

const KEY_IN_META = "propylon/idempotency-key";
const READ = { readOnlyHint: true };

// An id goes into a path, where a dot or a slash could reach another route.
const incident_id = z
  .string()
  .regex(/^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$/)
  .describe("Such as INC-2026-0042.");
const anyObject = z.looseObject({});
const runbookShape = z.looseObject({
  steps: z.array(
    z.looseObject({ step_id: z.string(), order: z.number(), action: z.string(), approval_required: z.boolean() }),
  ),
});
const appliedShape = z.object({ replayed: z.boolean(), record: anyObject });

/** The lab's MCP server. It knows nothing of approvals: whoever can reach it can write, so it sits behind the gateway. */
export function createLabServer(lab: LabSettings): McpServer {
  const server = new McpServer({ name: "propylon-incident-lab", version: VERSION });
  const attempted = new Set<string>();

  async function answer(work: (api: Visit) => Promise<object>, onFault: object = {}): Promise<CallToolResult> {
    const api = visitApi(lab);
    const fields = await work(api).then(
      (found) => ({ outcome: "success", ...found }),
      (fault) => {
        if (!(fault instanceof ApiFault)) throw fault;
        return { outcome: "error", ...onFault, error: { code: fault.code, message: fault.message } };
      },
    );
    const value = { ...fields, dependency_calls: api.calls, correlation_id: api.correlationId };
    const text = JSON.stringify(value);
    return { content: [{ type: "text", text }], structuredContent: value, isError: fields.outcome === "error" };
  }

  const mutation_capability = { write_token_present: !!lab.tokens.write, read_only: !lab.tokens.write };
  const tools = {
    check_enterprise_api: server.registerTool(
      "check_enterprise_api",
      {
        description: "Say whether the enterprise API is up and ready, and whether it can be written to.",
        annotations: READ,
      },
      () =>
        answer(
          async (api) => ({
            health: await api.ask("/healthz", anyObject),
            readiness: await api.ask("/readyz", anyObject),
            mutation_capability,
          }),
          { mutation_capability },
        ),
    ),

    get_incident_context: server.registerTool(
      "get_incident_context",
      { description: "Get an incident with its runbook.", annotations: READ, inputSchema: z.object({ incident_id }) },
      ({ incident_id }) =>
        answer(async (api) => ({
          incident: await api.ask(`/v1/incidents/${incident_id}`, anyObject),
          runbook: await api.ask(`/v1/incidents/${incident_id}/runbook`, runbookShape),
        })),
    ),

    propose_incident_plan: server.registerTool(
      "propose_incident_plan",
      {
        description: "Propose the actions that would resolve an incident. It changes nothing.",
        annotations: READ,
        inputSchema: z.object({ incident_id }),
      },
      ({ incident_id }) =>
        answer(async (api) => {
          const { steps } = await api.ask(`/v1/incidents/${incident_id}/runbook`, runbookShape);
          return {
            incident_id,
            approval_required: steps.some((step) => step.approval_required),
            proposed_actions: steps.map(({ order, action, step_id, approval_required }) => ({
              order,
              description: action,
              action_id: step_id,
              approval_required,
            })),
          };
        }),
    ),

    [APPLY_TOOL]: server.registerTool(
      APPLY_TOOL,
      {
        description: "Apply one action of an incident's plan.",
        annotations: { readOnlyHint: false, destructiveHint: true },
        inputSchema: z.object({
          incident_id,
          action_id: z.string().min(1).max(200).describe("From propose_incident_plan."),
          note: z.string().nullish().describe("Why, for the incident's record."),
        }),
      },
      ({ incident_id, action_id, note }, { mcpReq }) => {
        const key = String(mcpReq._meta?.[KEY_IN_META] ?? encodeURIComponent(`${incident_id}/${action_id}`));
        // Only a key's first attempt is made to fail, so that the resume can be seen to work.
        const inject = lab.inject && !attempted.has(key) && attempted.add(key) ? `?inject=${lab.inject}` : "";
        const resume = {
          idempotency_key: key,
          next_step:
            "It may have been written. Repeat this exact call: it goes under the same key, and is written once.",
        };
        return answer(
          async (api) => {
            const posting = { key, body: { action_id, note: note ?? undefined } };
            const written = await api.ask(`/v1/incidents/${incident_id}/actions${inject}`, appliedShape, posting);
            const { replayed, record } = written;
            return { status: replayed ? "replayed" : "applied", replayed, incident_id, action_id, side_effect: record };
          },
          { status: "error", incident_id, action_id, resume },
        );
      },
    ),
  };
  for (const [name, tool] of Object.entries(tools)) if (!lab.tools.includes(name)) tool.remove();
  return server;
}

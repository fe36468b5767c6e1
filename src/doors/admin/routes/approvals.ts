import { z } from "zod";
import { PropylonError } from "../../../contracts/errors.ts";
import type { Operator } from "../../../contracts/grant.ts";
import { rfc3339 } from "../../../contracts/time.ts";
import { stringifyJson } from "../../../json/value.ts";
import type { Approvals } from "../../../writes/approvals.ts";
import { mayDecide } from "../../../writes/create-approvals.ts";
import { needsSettling, WRITE_STATES, type Write } from "../../../writes/write.ts";
import { type Route, route } from "../route.ts";
import { streamOf } from "../stream-of.ts";

const object = z.record(z.string(), z.unknown());

const approval = z.object({
  id: z.string(),
  state: z.enum(WRITE_STATES),
  reason: z.string().nullable().describe("A fixed code for why it is in this state."),
  caller: z.string(),
  actor: z.string().nullable(),
  agent: z.string().nullable().describe("The agent that asked, if the caller did not ask by itself."),
  job_id: z.string().nullable(),
  tool: z.string(),
  address: z.string().describe("Where the call goes."),
  arguments: object,
  meta: object.nullable().describe("The `_meta` that is sent with it."),
  continuation: object.nullable().describe("Answers to the server's questions, in a later round of a call."),
  rule: z
    .object({
      index: z.int(),
      when: z.string().nullable(),
      reason: z.string().nullable(),
      approvers: z.array(z.string()).nullable(),
    })
    .nullable()
    .describe("Null when no rule matched."),
  release: z.enum(["gateway", "capability", "agent"]).describe("Who sends it once it is approved."),
  needs_approval: z.boolean(),
  needs_settling: z.boolean(),
  may_decide: z.boolean().describe("Whether the operator who asks may approve or deny it."),
  created_at: z.iso.datetime(),
  deadline: z.iso.datetime().describe("For a decision while it is pending; for use once it is approved."),
  decided_by: z.string().nullable(),
  decided_at: z.iso.datetime().nullable(),
  settled_by: z.string().nullable(),
  note: z.string().nullable(),
  sends: z.int().describe("Attempts that may have reached the server."),
  result: object.nullable().describe("The server's last answer."),
});

export type ApprovalView = z.output<typeof approval>;

function view(write: Write, operator: Operator): ApprovalView {
  const { index, when = null, reason = null, approvers } = write.rule;
  const { answer } = write;
  return {
    id: write.id,
    state: write.state,
    reason: write.reason,
    caller: write.owner.caller,
    actor: write.owner.actor || null,
    agent: write.agent,
    job_id: write.job?.id ?? null,
    tool: write.tool,
    address: write.address,
    arguments: write.call.args,
    meta: write.call.meta ?? null,
    continuation: write.call.continuation ?? null,
    rule: index === undefined ? null : { index, when, reason, approvers: approvers ? [...approvers] : null },
    release: write.sender === "holder" ? "capability" : write.sender,
    needs_approval: write.needsApproval,
    needs_settling: needsSettling(write),
    may_decide: mayDecide(write, operator),
    created_at: rfc3339(write.createdAt),
    deadline: rfc3339(write.deadline),
    decided_by: write.decidedBy,
    decided_at: rfc3339(write.decidedAt),
    settled_by: write.settledBy,
    note: write.note,
    sends: write.sends,
    result: answer?.kind === "result" ? answer.result : answer?.kind === "error" ? { error: answer.error } : null,
  };
}

function shortened(whole: ApprovalView): ApprovalView {
  const firstFew = Object.entries(whole.arguments)
    .slice(0, 10)
    .map(([name, value]) => {
      const text = stringifyJson(value);
      return [name.slice(0, 200), text.length <= 200 ? value : text.slice(0, 200)];
    });
  return { ...whole, arguments: Object.fromEntries(firstFew), meta: null, continuation: null, result: null };
}

/** Item by item, so that a list never has to fit in memory. */
async function* asJsonArray<Item>(items: AsyncIterable<Item>, show: (item: Item) => unknown): AsyncGenerator<string> {
  let opening = "[";
  for await (const item of items) {
    yield opening + stringifyJson(show(item));
    opening = ",";
  }
  yield opening === "[" ? "[]" : "]";
}

const note = z.string().max(4000).optional();
const states = z
  .string()
  .transform((list) => (list === "all" ? [...WRITE_STATES] : list.split(",")))
  .pipe(z.array(z.enum(WRITE_STATES)));

export function approvalsRoutes({ approvals }: { approvals: Approvals }): Route[] {
  return [
    route({
      method: "GET",
      path: "/approvals",
      summary: "List writes, newest first",
      role: "auditor",
      query: z.object({
        state: states
          .optional()
          .describe("States with commas between, or `all`. Unset: what waits for an operator, or all of one job's."),
        job_id: z.string().regex(/^\w+$/).optional(),
        limit: z.coerce.number().int().min(1).max(1000).default(200),
        brief: z
          .stringbool()
          .default(false)
          .describe("Cuts the arguments short and leaves results out. Never decide on this form."),
      }),
      returns: z.array(approval),
      async handle({ operator, query: { state, job_id, limit, brief } }) {
        const writes =
          state || job_id ? approvals.each({ states: state, jobId: job_id, limit }) : approvals.waiting(limit);
        const show = (write: Write) => (brief ? shortened(view(write, operator)) : view(write, operator));
        return streamOf(asJsonArray(writes, show), "application/json");
      },
    }),
    route({
      method: "GET",
      path: "/approvals/:id",
      summary: "Show one write, with every argument",
      role: "auditor",
      returns: approval,
      async handle({ operator, param }) {
        const write = await approvals.get(param("id"));
        if (!write) throw new PropylonError("not_found", "There is no approval with that id.");
        return view(write, operator);
      },
    }),
    route({
      method: "POST",
      path: "/approvals/:id/approve",
      summary: "Approve one exact call. A capability, where the rule asks for one, is shown this once",
      role: "approver",
      body: z.strictObject({ note }),
      returns: approval.extend({ capability: z.string().optional() }),
      async handle({ operator, param, body }) {
        const { write, capability } = await approvals.approve(param("id"), operator, { via: "api", ...body });
        return { ...view(write, operator), capability };
      },
    }),
    route({
      method: "POST",
      path: "/approvals/:id/deny",
      summary: "Deny a call. The note reaches its caller",
      role: "approver",
      body: z.strictObject({ note }),
      returns: approval,
      handle: async ({ operator, param, body }) =>
        view(await approvals.deny(param("id"), operator, { via: "api", ...body }), operator),
    }),
    route({
      method: "POST",
      path: "/approvals/:id/settle",
      summary: "Say whether a write with an unknown outcome happened",
      role: "approver",
      body: z.strictObject({ as: z.enum(["done", "not-done"]), note }),
      returns: approval,
      handle: async ({ operator, param, body }) => view(await approvals.settle(param("id"), operator, body), operator),
    }),
  ];
}

import { z } from "zod";
import type { Context } from "../../../../context.ts";
import type { Operator } from "../../../../core/index.ts";
import { type JsonObject, mapText, stringifyJson } from "../../../../lib/json/index.ts";
import { rfc3339 } from "../../../../lib/text/time.ts";
import { SPANS } from "../../../../writes/allowances/allowance.ts";
import { termsOf } from "../../../../writes/allowances/cover.ts";
import { spansFor } from "../../../../writes/allowances/give.ts";
import { type Approvals, mayDecide, mayTakeBack } from "../../../../writes/approvals.ts";
import { SOURCES } from "../../../../writes/origins.ts";
import { WARNING_CODES, warningsFor } from "../../../../writes/warnings.ts";
import { argumentsOf, isUnsent, needsSettling, WRITE_STATES, type Write } from "../../../../writes/write.ts";
import { object, time } from "../../route.ts";
import { holdsView, showHolds } from "../allowances.ts";

const BRIEF_ARGUMENTS = 10;
const BRIEF_LENGTH = 200;

export const approvalView = z.object({
  id: z.string(),
  state: z.enum(WRITE_STATES),
  reason: z.string().nullable().describe("A fixed code for why it is in this state."),
  caller: z.string(),
  actor: z.string().nullable(),
  agent: z.string().nullable().describe("The agent that asked, if the caller did not ask by itself."),
  job_id: z.string().nullable(),
  tool: z.string(),
  address: z.string().describe("Where the call goes."),
  description: z.string().nullable().describe("The tool's own, as it was pinned when a person was asked."),
  arguments: object,
  facts: z
    .record(z.string(), z.string())
    .nullable()
    .describe("What it would do, in words, where the tool is Propylon's own and can say."),
  hosts: z
    .array(z.string())
    .nullable()
    .describe("For a connection, or a read that is handed web addresses: the hosts that need a person."),
  turn: z
    .object({ id: z.string(), place: z.int() })
    .nullable()
    .describe("Shared by the requests that one turn of a model made."),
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
  always_asks: z.boolean().describe("No rule and no allowance can allow its tool."),
  needs_settling: z.boolean(),
  may_decide: z.boolean().describe("Whether the operator who asks may approve or deny it."),
  may_withdraw: z
    .boolean()
    .describe("Whether it is approved and unsent, and the operator who asks may take that back."),
  allowance_id: z.string().nullable().describe("The allowance that approved it. `decided_by` gave that."),
  allowance_offer: holdsView
    .extend({ spans: z.array(z.enum(SPANS)), takes: z.array(z.string()).describe("The arguments that could be free.") })
    .nullable()
    .describe(
      "While it is pending: the allowance that the operator who asks could give with it. `held` also says how each free argument would be held.",
    ),
  origins: z
    .array(z.object({ argument: z.string(), value: z.string(), source: z.enum(SOURCES), tool: z.string().optional() }))
    .describe("While a job's request is pending: where each recipient, host, account or path in it first appeared."),
  created_at: time,
  deadline: time.describe("For a decision while it is pending; for use once it is approved."),
  decided_by: z.string().nullable(),
  decided_at: time.nullable(),
  settled_by: z.string().nullable(),
  note: z.string().nullable().describe("The words of the operator who decided it."),
  settle_note: z.string().nullable().describe("The words of the operator who settled it."),
  warnings: z
    .array(z.object({ code: z.enum(WARNING_CODES), text: z.string() }))
    .describe("While it is pending: what an approver must know, and cannot see in the arguments."),
  sends: z.int().describe("Attempts that may have reached the server."),
  result: object.nullable().describe("The server's last answer."),
});

export type ApprovalView = z.output<typeof approvalView>;

type Parts = Pick<Context, "settings" | "clock"> & { approvals: Approvals };

/** The whole write, with what a person needs to decide it. */
export async function viewOf(write: Write, operator: Operator, parts: Parts): Promise<ApprovalView> {
  const { redact } = parts.settings;
  const view = recordOf(write, operator, redact);
  if (write.state !== "pending") return view;
  const spans = view.may_decide ? spansFor(write, operator, parts) : [];
  return {
    ...view,
    warnings: await warningsFor(parts, write),
    origins: await parts.approvals.originsOf(write),
    allowance_offer:
      spans.length === 0
        ? null
        : {
            ...showHolds({ ...termsOf(write), held: termsOf(write, []).held }, parts),
            spans,
            takes: argumentsOf(write),
          },
  };
}

function recordOf(write: Write, operator: Operator, redact: (text: string) => string): ApprovalView {
  const { index, when = null, reason = null, approvers } = write.rule;
  const { answer, call } = write;
  // Or an auditor could read an admin's token in a write.
  const shown = (part: JsonObject) => mapText(part, redact);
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
    description: write.description ? redact(write.description) : null,
    arguments: shown(call.args),
    facts: write.facts ?? null,
    hosts: write.hosts?.map(redact) ?? null,
    turn: write.turn ?? null,
    meta: call.meta ? shown(call.meta) : null,
    continuation: call.continuation ? shown(call.continuation) : null,
    rule: index === undefined ? null : { index, when, reason, approvers: approvers ? [...approvers] : null },
    release: write.sender === "holder" ? "capability" : write.sender,
    needs_approval: write.needsApproval,
    always_asks: write.alwaysAsks ?? false,
    needs_settling: needsSettling(write),
    may_decide: mayDecide(write, operator),
    may_withdraw: write.state === "approved" && isUnsent(write) && mayTakeBack(write, operator),
    allowance_id: write.allowanceId,
    allowance_offer: null,
    origins: [],
    created_at: rfc3339(write.createdAt),
    deadline: rfc3339(write.deadline),
    decided_by: write.decidedBy,
    decided_at: rfc3339(write.decidedAt),
    settled_by: write.settledBy,
    note: write.note,
    settle_note: write.settleNote,
    warnings: [],
    sends: write.sends,
    result: answer?.kind === "result" ? answer.result : answer?.kind === "error" ? { error: answer.error } : null,
  };
}

/** Enough to tell one request from another in a list, and never enough to decide on. */
export function briefOf(write: Write, operator: Operator, { settings }: Parts): ApprovalView {
  const whole = recordOf(write, operator, settings.redact);
  const cut = (text: string) => (text.length <= BRIEF_LENGTH ? text : `${text.slice(0, BRIEF_LENGTH - 1)}…`);
  const firstFew = Object.entries(whole.arguments)
    .slice(0, BRIEF_ARGUMENTS)
    .map(([name, value]) => {
      const text = typeof value === "string" ? value : stringifyJson(value);
      return [cut(name), text.length <= BRIEF_LENGTH ? value : cut(text)];
    });
  return {
    ...whole,
    arguments: Object.fromEntries(firstFew),
    description: null,
    facts: null,
    meta: null,
    continuation: null,
    result: null,
  };
}

import { Option } from "commander";
import type { ApprovalView } from "../http/admin/routes/approvals/views.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { escapeInvisible, escapeLine } from "../lib/text/escape.ts";
import { apiOf, type DefineVerb, print, sharedOptions, table } from "./command.ts";

const pathOf = (id: string) => `/approvals/${encodeURIComponent(id)}`;

export const define: DefineVerb = (approvals) => {
  approvals
    .command("list")
    .description("List what waits for an operator: requests to decide, and outcomes to settle")
    .option("--state <states>", "list writes in these states instead, with commas between")
    .option("--all", "list writes in any state")
    .option("--job <id>", "list one job's writes")
    .action(async ({ state, all, job }: { state?: string; all?: boolean; job?: string }, command) => {
      const query = new URLSearchParams({
        ...((all || state) && { state: state ?? "all" }),
        ...(job && { job_id: job }),
      });
      const path = `/approvals?limit=1000&brief=${!sharedOptions(command).json}&${query}`;
      const { items } = await apiOf(command).json<{ items: ApprovalView[] }>("GET", path);
      print(command, items, (list) =>
        list.length === 0
          ? `${query.size > 0 ? "There is no such write" : "Nothing waits for an operator"}.`
          : table(
              ["ID", "STATE", "TOOL", "ASKED BY", "DEADLINE"],
              list.map((one) => [one.id, one.state, one.tool, askedBy(one), isTimed(one) ? one.deadline : ""]),
            ),
      );
    });

  approvals
    .command("show <id>")
    .description("Show the whole call, who asked, for which job, under which rule, and the deadline")
    .action(async (id: string, _options, command) =>
      print(command, await apiOf(command).json<ApprovalView>("GET", pathOf(id)), describe),
    );

  approvals
    .command("approve <id>")
    .description("Approve this exact call, once")
    .option("--note <text>", "kept with the decision")
    .action(async (id: string, body, command) => {
      const approved = await apiOf(command).json<ApprovalView & { capability?: string }>(
        "POST",
        `${pathOf(id)}/approve`,
        body,
      );
      print(command, approved, ({ tool, capability, deadline }) =>
        capability
          ? `Approved ${tool}. Nothing runs until its caller repeats the call with this approval_capability, by ${deadline}.\nIt is shown only now.\n\ncapability: ${capability}`
          : `Approved ${tool}. It runs once; \`propylon approvals show ${approved.id}\` tells how it went.`,
      );
    });

  approvals
    .command("deny <id> [note...]")
    .description("Deny the call. The note reaches its caller")
    .option("--note <text>", "why, for the caller")
    .action(
      async (id: string, words: string[], { note = words.join(" ") || undefined }: { note?: string }, command) => {
        print(
          command,
          await apiOf(command).json<ApprovalView>("POST", `${pathOf(id)}/deny`, { note }),
          ({ tool }) => `Denied ${tool}. Nothing was sent.`,
        );
      },
    );

  approvals
    .command("settle <id>")
    .description("Say whether a write with an unknown outcome happened, after looking at its server")
    .addOption(new Option("--as <outcome>", "what you found").choices(["done", "not-done"]).makeOptionMandatory())
    .option("--note <text>", "kept with the settlement")
    .action(async (id: string, body, command) => {
      print(
        command,
        await apiOf(command).json<ApprovalView>("POST", `${pathOf(id)}/settle`, body),
        ({ tool, state }) =>
          state === "done"
            ? `Settled: ${tool} happened.`
            : `Settled: ${tool} did not happen, and may be asked for again.`,
      );
    });
};

const isTimed = ({ state }: ApprovalView) => state === "pending" || state === "approved";
const askedBy = ({ caller, actor, agent }: ApprovalView) =>
  `${caller}${actor ? ` for ${actor}` : ""}${agent ? `, through ${agent}` : ""}`;

function ruleOf({ rule, needs_approval }: ApprovalView): string {
  if (!rule)
    return `none matched, and ${needs_approval ? "a write needs approval" : "this write is allowed by default"}`;
  const parts = [
    rule.when && `when ${rule.when}`,
    rule.approvers && `decided by ${rule.approvers.join(" or ")}`,
    rule.reason,
  ];
  return [`rules[${rule.index}]`, ...parts.filter(Boolean)].join("; ");
}

function describe(approval: ApprovalView): string {
  const facts = {
    Id: approval.id,
    State: approval.reason ? `${approval.state} (${approval.reason})` : approval.state,
    Tool: `${approval.tool} at ${approval.address}`,
    "Asked by": askedBy(approval),
    "Asked at": approval.created_at,
    Job: approval.job_id ?? "none",
    Rule: ruleOf(approval),
    Deadline: isTimed(approval) ? approval.deadline : null,
    "Decided by": approval.decided_by && `${approval.decided_by} at ${approval.decided_at}`,
    Note: approval.note,
    "Settled by": approval.settled_by && [approval.settled_by, approval.settle_note].filter(Boolean).join(": "),
  };
  const blocks = {
    Arguments: approval.arguments,
    "Sent with _meta": approval.meta,
    "Answers to the server": approval.continuation,
    Result: approval.result,
  };
  // As JSON, an argument cannot start a line of its own and pose as one of ours.
  return [
    ...Object.entries(facts).flatMap(([name, value]) => (value ? `${name.padEnd(11)}${escapeLine(value)}` : [])),
    ...Object.entries(blocks).flatMap(([name, value]) =>
      value ? `\n${name}\n${escapeInvisible(stringifyJson(value, 2))}` : [],
    ),
    ...approval.warnings.map(({ text }) => `\nWarning: ${escapeLine(text)}`),
  ].join("\n");
}

import { LogUnwritable } from "../audit/audit-log.ts";
import { under } from "../audit/entry.ts";
import type { Context } from "../context.ts";
import { Refusal, type Refuser } from "../core/index.ts";
import { RefusedAgain } from "../policy/rate-limit.ts";
import type { Ruling } from "../policy/rules.ts";
import type { Explanation } from "./calls.ts";

const MAX_NAME = 128;

/** The same words for a tool that is forbidden and one that does not exist, so that neither can be told from the other. */
export const unknownTool = (name: string) =>
  new Refusal(
    "denied",
    "unknown_tool",
    `There is no tool named ${JSON.stringify(name.slice(0, MAX_NAME))}. Nothing was done. Use one of the listed tools.`,
  );

export function deniedBy({ reason, rule, error }: Ruling): Refusal {
  const words =
    reason === "rule_error"
      ? "A rule could not be evaluated for these arguments, which counts as a denial."
      : reason === "once_per_error"
        ? `This call happens only once, and cannot be told from others: rules[${rule?.index}].${error}.`
        : (rule?.reason ?? "A rule denies this call.");
  return new Refusal("denied", reason, `${words} Nothing was done.`, { rule: rule?.index });
}

export function createRefuser({ log, logger }: Context): Refuser {
  function asRefusal(thrown: unknown): Refusal {
    if (thrown instanceof Refusal) return thrown;
    if (thrown instanceof LogUnwritable)
      return new Refusal("unavailable", "log_unwritable", `${thrown.message} An operator must mend that first.`);
    logger.error({ err: thrown }, "A call failed unexpectedly.");
    return new Refusal("unavailable", "internal_error", "The gateway failed on this call; its log says why.");
  }

  return async (grant, name, thrown, args) => {
    const refusal = asRefusal(thrown);
    if (log.failure || refusal instanceof RefusedAgain) return refusal;
    const { status: outcome, reason, details } = refusal;
    const approval_id = details.approval_id?.toString();
    const entry = {
      ...under(grant),
      tool: name.slice(0, MAX_NAME),
      outcome,
      reason,
      rule: details.rule,
      approval_id,
    };
    // Saying no is safe even when it cannot be recorded.
    await log
      .record({ event: "tool.refused", ...entry, content: { arguments: args, next_step: refusal.message } })
      .catch(() => {});
    return refusal;
  };
}

export function explainRuling({ verdict, reason, rule, error }: Ruling): Explanation {
  const does = { allow: "allows it", deny: "denies it", approve: "asks for an operator's approval" }[verdict];
  const matches = rule?.when ? `matches, since \`${rule.when}\` holds,` : "matches,";
  const explanation = {
    rule: `rules[${rule?.index}] is the first that ${matches} and it ${does}.${rule?.reason ? ` ${rule.reason}` : ""}`,
    rule_error: `The condition of rules[${rule?.index}] failed (${error}), which denies the call. has(args.NAME) guards an optional argument.`,
    once_per_error: `rules[${rule?.index}].${error}, which denies the call.`,
    default_read: "No rule matches, and a read is allowed.",
    web_address: "It is a read that is handed a web address, and that host needs an operator's approval.",
    always_asks: "A rule would allow it, but a person approves each call of this tool.",
    default_write: `No rule matches, and ${verdict === "allow" ? "this write is allowed by default" : "a write needs an operator's approval"}.`,
  }[reason];
  return { verdict, reason, rule: rule?.index, explanation };
}

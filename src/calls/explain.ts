import type { Ruling } from "../policy/rules.ts";
import type { Explanation } from "./calls.ts";

export function explainRuling({ verdict, reason, rule, error }: Ruling): Explanation {
  const does = { allow: "allows it", deny: "denies it", approve: "asks for an operator's approval" }[verdict];
  const matches = rule?.when ? `matches, since \`${rule.when}\` holds,` : "matches,";
  const explanation = {
    rule: `rules[${rule?.index}] is the first that ${matches} and it ${does}.${rule?.reason ? ` ${rule.reason}` : ""}`,
    rule_error: `The condition of rules[${rule?.index}] failed (${error}), which denies the call. has(args.NAME) guards an optional argument.`,
    once_per_error: `rules[${rule?.index}].${error}, which denies the call.`,
    default_read: "No rule matches, and a read is allowed.",
    default_write: `No rule matches, and ${verdict === "allow" ? "this write is allowed by default" : "a write needs an operator's approval"}.`,
  }[reason];
  return { verdict, reason, rule: rule?.index, explanation };
}

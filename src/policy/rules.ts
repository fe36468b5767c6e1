import type { RuleSettings } from "../config/schema/rules.ts";
import type { Problem, Settings } from "../config/settings.ts";
import { messageOf, type Owner, type Tool, undotted } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import type { Condition } from "./condition.ts";
import { callFault, schemaFault } from "./once-per.ts";
import { listsTool, type Named } from "./scope.ts";
import type { Target } from "./web-addresses.ts";

export interface Rule extends RuleSettings {
  readonly index: number;
  readonly condition: Condition | undefined;
  /** Whether it spells the tool's name out, and does not merely match it with a `*`. */
  names(tool: Named): boolean;
}

export interface Ruling {
  readonly verdict: "allow" | "deny" | "approve";
  readonly reason:
    | "rule"
    | "rule_error"
    | "once_per_error"
    | "default_read"
    | "default_write"
    | "web_address"
    | "always_asks";
  readonly rule?: Rule;
  /** Why the rule's condition, or its `once_per`, could not be applied. */
  readonly error?: string;
  /** The arguments that identify an action on this tool, where a rule names them. */
  readonly oncePer?: readonly string[];
  /** For a read that is handed web addresses: the hosts that need a person. */
  readonly hosts?: readonly string[];
  readonly targets?: readonly Target[];
  /** Such a read's own rule asks for a person too. */
  readonly hasOwnRule?: boolean;
  /** For a write of a resumed job: an earlier job has written with this tool. */
  readonly mayRepeat?: boolean;
}

type Ruled = Named & Pick<Tool, "definition" | "effect" | "stops" | "needsApproval" | "allowedByName" | "alwaysAsks">;

/** Throws a settings error, with lines, for every condition that does not compile. */
export async function compileRules(settings: Settings): Promise<Rule[]> {
  const cel = settings.rules.some((rule) => rule.when) ? await import("./condition.ts") : undefined;
  const problems: Problem[] = [];
  const rules = settings.rules.map((rule, index) => {
    let condition: Condition | undefined;
    try {
      condition = rule.when === undefined ? undefined : cel?.compileCondition(rule.when);
    } catch (error) {
      problems.push({
        path: ["rules", index, "when"],
        message: `is not valid CEL: ${messageOf(error).replace("<input>:", "at ")}.`,
      });
    }
    const names = (tool: Named) => rule.tools.map(undotted).includes(tool.name);
    return { ...rule, index, condition, names, once_per: rule.once_per?.length ? rule.once_per : undefined };
  });
  if (problems.length > 0) throw settings.source.errorFor(problems);
  return rules;
}

/** The first rule that matches wins. With none, a read is allowed and a write needs approval. */
export function applyRules(rules: readonly Rule[], owner: Owner, tool: Ruled, args: JsonObject): Ruling {
  const covering = rules.filter((rule) => covers(rule, tool));
  const ruling = firstMatch(covering, owner, tool, args);
  const { verdict, oncePer } = ruling;
  if (!oncePer || verdict === "deny" || (verdict === "allow" && tool.effect === "read")) return ruling;
  const error = schemaFault(oncePer, tool) ?? callFault(oncePer, tool, args);
  if (!error) return ruling;
  return { verdict: "deny", reason: "once_per_error", rule: covering.find((rule) => rule.once_per === oncePer), error };
}

function firstMatch(covering: readonly Rule[], owner: Owner, tool: Ruled, args: JsonObject): Ruling {
  // An action belongs to the tool, so it happens once even for a caller whom an earlier rule lets through.
  const oncePer = covering.find((rule) => rule.once_per)?.once_per;

  for (const rule of covering) {
    if (!admits(rule.callers, owner.caller)) continue;
    const holds = rule.condition?.({ args, caller: owner.caller, actor: owner.actor, tool: tool.name }) ?? true;
    // Stopping things waits for nobody, and works when no rule result can be had.
    if (tool.stops && (holds !== true || rule.then === "approve")) continue;
    if (holds === true && rule.then === "allow" && tool.alwaysAsks)
      return { verdict: "approve", reason: "always_asks", oncePer: rule.once_per ?? oncePer };
    if (holds === true) return { verdict: rule.then, reason: "rule", rule, oncePer: rule.once_per ?? oncePer };
    if (holds !== false) return { verdict: "deny", reason: "rule_error", rule, error: holds.error };
  }
  if (tool.effect === "read") return { verdict: "allow", reason: "default_read" };
  const asks = tool.effect === "write" || tool.needsApproval?.(args);
  return { verdict: asks ? "approve" : "allow", reason: "default_write", oncePer };
}

function covers(rule: Rule, tool: Ruled): boolean {
  // A catch-all rule must not make a caller ask for approval to learn how an approval went.
  if (tool.reach === "everyone") return false;
  if (tool.allowedByName && rule.then === "allow") return rule.names(tool);
  return listsTool(rule.tools, tool);
}

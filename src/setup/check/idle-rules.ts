import { AGENT_KINDS } from "../../agents/index.ts";
import type { Settings } from "../../config/settings.ts";
import { undotted } from "../../core/tools.ts";
import { listsTool } from "../../policy/scope.ts";
import { type Graded, warn } from "./graded.ts";

/** A misspelt name loads, and a rule that was meant to deny or to hold a call then lets it by. */
export function idleRules({ rules, callers }: Settings, served: readonly string[]): Graded[] {
  // An agent's other tools are granted only by their exact names.
  const granted = [...callers.values()].flatMap(({ job_tools }) => job_tools.filter((name) => !name.includes("*")));
  const known = [...served, ...granted, ...AGENT_KINDS.flatMap((kind) => kind.commonTools)].map(undotted);
  const listsNone = (patterns: readonly string[]) => !known.some((name) => listsTool(patterns, { name }));
  return rules.flatMap(({ tools }, index) =>
    tools
      .filter((pattern) => listsNone([pattern]))
      .map((pattern) =>
        warn(
          `rules[${index}] names ${pattern}, and no tool has that name. \`propylon tools list\` shows the names, with their prefixes.`,
        ),
      ),
  );
}

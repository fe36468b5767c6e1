import type { RuleSettings } from "../config/schema/rules.ts";
import type { Tool } from "../core/index.ts";
import { type Json, type JsonObject, objectOf, objectsOf } from "../lib/json/index.ts";
import { listsTool, type Named } from "./scope.ts";

/** The arguments that a schema names; undefined for one that leaves them open. */
function argumentsOf(schema: Json | undefined): string[] | undefined {
  const { properties, additionalProperties, patternProperties, $ref, allOf, anyOf, oneOf } = objectOf(schema);
  const parts = [allOf, anyOf, oneOf].flatMap(objectsOf).map(argumentsOf);
  if ($ref || patternProperties || !(properties || additionalProperties === false || parts.some(Boolean)))
    return undefined;
  return [...Object.keys(objectOf(properties)), ...parts.flatMap((names) => names ?? [])];
}

/** Names what `once_per` asks for and the tool lacks. Left unsaid, it would make every call of the tool one action. */
export function schemaFault(oncePer: readonly string[], { name, definition }: Pick<Tool, "name" | "definition">) {
  const known = argumentsOf(definition.inputSchema);
  const lacking = known ? oncePer.filter((argument) => !known.includes(argument)) : [];
  if (lacking.length === 0) return undefined;
  return `once_per names ${lacking.join(", ")}, which is no argument of ${name} (it has ${known?.join(", ") || "none"})`;
}

/** As `schemaFault`, for a call that gives nothing to tell its action by. */
export function callFault(oncePer: readonly string[], tool: Pick<Tool, "name" | "definition">, args: JsonObject) {
  const absent = oncePer.filter((argument) => !Object.hasOwn(args, argument));
  // One that the schema names may be optional. Where it names none, only the call can show that a name is right.
  const isVague = absent.length === oncePer.length || (absent.length > 0 && !argumentsOf(tool.definition.inputSchema));
  return isVague ? `once_per names ${absent.join(", ")}, which this call does not give` : undefined;
}

/** Each `once_per` that these tools' calls would be refused for, in a sentence for the operator. */
export function oncePerFaults(
  rules: readonly RuleSettings[],
  tools: readonly (Named & Pick<Tool, "definition" | "effect">)[],
): string[] {
  return rules.flatMap(({ tools: patterns, once_per = [], then }, index) =>
    tools
      .filter(
        (tool) => once_per.length > 0 && listsTool(patterns, tool) && (tool.effect !== "read" || then === "approve"),
      )
      .flatMap((tool) => schemaFault(once_per, tool) ?? [])
      .map((fault) => `rules[${index}].${fault}. Calls of that tool are refused until it is corrected.`),
  );
}

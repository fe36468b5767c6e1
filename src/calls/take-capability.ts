import type { Grant, Tool } from "../core/index.ts";
import { isJsonObject, type JsonObject } from "../lib/json/index.ts";
import type { Policy } from "../policy/policy.ts";
import { CAPABILITY_ARGUMENT } from "../writes/capability.ts";

/** Takes a capability out of the arguments before anything can store or send it. A lane's is dropped: no model may hold one. */
export function takeCapability(
  policy: Policy,
  grant: Grant,
  tool: Tool | undefined,
  given: JsonObject,
): { args: JsonObject; capability?: string } {
  if (!Object.hasOwn(given, CAPABILITY_ARGUMENT)) return { args: given };
  // A server with approvals of its own has an argument of this name, which passes unchanged like any other.
  if (tool && hasItsOwn(tool) && !policy.takesCapability(tool)) return { args: given };
  const { [CAPABILITY_ARGUMENT]: capability, ...args } = given;
  return {
    args,
    capability: (grant.agent === null && typeof capability === "string" && capability.trim()) || undefined,
  };
}

function hasItsOwn({ definition: { inputSchema } }: Tool): boolean {
  return (
    isJsonObject(inputSchema) && isJsonObject(inputSchema.properties) && CAPABILITY_ARGUMENT in inputSchema.properties
  );
}

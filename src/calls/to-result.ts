import type { Refusal } from "../contracts/refusal.ts";
import { type JsonObject, stringifyJson } from "../json/value.ts";

/** A refusal as an MCP result. It carries no `structuredContent`, which clients would check against the tool's own schema. */
export function refusalResult(refusal: Refusal): JsonObject {
  return { content: [{ type: "text", text: stringifyJson(refusal) }], isError: true };
}

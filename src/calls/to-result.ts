import type { Refusal } from "../contracts/refusal.ts";
import { type JsonObject, stringifyJson } from "../json/value.ts";
import type { Answer } from "./calls.ts";

/** A refusal as an MCP result. It carries no `structuredContent`, which clients would check against the tool's own schema. */
export function refusalResult(refusal: Refusal): JsonObject {
  return { content: [{ type: "text", text: stringifyJson(refusal) }], isError: true };
}

/** For a reader that is shown no `_meta`. */
export const replayNotice = ({ ran_at }: NonNullable<Answer["replayed"]>): string =>
  `This is the answer to the same call at ${ran_at}. Nothing was run now.`;

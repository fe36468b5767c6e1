import type { Outcome } from "../../core/tools.ts";
import type { JsonError } from "../../lib/json/parse.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/value.ts";
import { type Failure, lost } from "./transport.ts";

// An answer has three members, so its id stands next to one end or the other, with at most `jsonrpc` between.
const ID_FIRST = /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,(?!\s*"(?:method|params)")/;
const ID_LAST = /"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;

/** The request that an answer is for, when the answer cannot be parsed: it is too large, too deep or broken. */
export function idOf(text: string): number | undefined {
  const digits = (ID_FIRST.exec(text.slice(0, 256)) ?? ID_LAST.exec(text.slice(-256)))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

const malformed = (why: string) => lost("malformed_result", `The server's answer cannot be used. ${why}`);

export const tooLarge = (bytes: number) =>
  lost("result_too_large", `The server's answer is larger than ${bytes} bytes (limits.result_bytes).`);

export function unparsed({ reason, message }: JsonError, levels: number): Failure {
  if (reason === "too_many_values") return lost("result_too_large", `The server's answer cannot be read. ${message}`);
  if (reason !== "too_deep") return malformed(message);
  return lost("result_too_deep", `The server's answer is nested deeper than ${levels} levels (limits.json_depth).`);
}

export function outcomeOf({ result, error }: JsonObject): Outcome {
  if (isJsonObject(error) && typeof error.code === "number") {
    const message = typeof error.message === "string" ? error.message : "";
    return { kind: "rejected", error: { code: error.code, message, data: error.data } };
  }
  return isJsonObject(result) ? { kind: "answered", result } : malformed("It holds neither a result nor an error.");
}

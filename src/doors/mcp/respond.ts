import type { Answer } from "../../calls/calls.ts";
import { refusalResult, replayNotice } from "../../calls/to-result.ts";
import { CODES, MODERN_REVISION } from "../../contracts/mcp.ts";
import type { Refusal } from "../../contracts/refusal.ts";
import type { RpcError } from "../../contracts/tool-source.ts";
import { objectOf } from "../../json/shapes.ts";
import type { Json } from "../../json/value.ts";
import { type JsonObject, stringifyJson } from "../../json/value.ts";
import { encodeResult } from "./results.ts";
import type { Era } from "./revision.ts";
import { errorText, type RequestId, resultText } from "./rpc.ts";

/** One JSON-RPC response, with the HTTP status that it takes when it travels alone. */
export interface RpcResponse {
  readonly status: number;
  readonly text: string;
  readonly onDelivered?: (() => void) | undefined;
}

interface Asked {
  readonly id: RequestId;
  readonly method: string;
  readonly era: Era;
  /** The caller's `errors_as_results`. */
  readonly errorsAsResults: boolean;
}

const NEEDS_INPUT: Answer = {
  kind: "error",
  error: {
    code: CODES.missingCapability,
    message: `The server wants more input, which only a client on MCP revision ${MODERN_REVISION} can be asked for.`,
  },
};

/** Puts an answer in the form that its method, its client's era and its caller's settings call for. */
export function respond({ id, method, era, errorsAsResults }: Asked, given: Answer): RpcResponse {
  const { onDelivered, replayed } = given;
  const marked = (meta: Json | undefined) => ({ ...objectOf(meta), "propylon/replayed": replayed });
  const asksLegacy = era === "legacy" && given.kind === "result" && given.result.resultType === "input_required";
  const answer = asksLegacy ? NEEDS_INPUT : given;
  const succeed = (result: JsonObject) => {
    const told = replayed ? { ...result, _meta: marked(result._meta) } : result;
    const shown = errorsAsResults ? { ...told, isError: undefined } : told;
    return { status: 200, text: resultText(id, encodeResult(era, method, shown)), onDelivered };
  };
  const fail = (error: RpcError) => {
    const status = era === "modern" && error.code === CODES.missingCapability ? 400 : 200;
    // An error has no `_meta`, and its `data` may be anything.
    const message = replayed ? `${error.message} (${replayNotice(replayed)})` : error.message;
    return { status, text: errorText(id, { ...error, message }), onDelivered };
  };

  const isTool = method === "tools/call";
  switch (answer.kind) {
    case "result":
      return succeed(answer.result);
    case "refusal":
      return isTool ? succeed(refusalResult(answer.refusal)) : fail(refusalError(answer.refusal));
    case "error":
      // A host that needs `errors_as_results` takes any exception for a reason to send the call again.
      if (!isTool || !errorsAsResults) return fail(answer.error);
      return succeed({ content: [{ type: "text", text: stringifyJson({ error: answer.error }) }] });
  }
}

function refusalError(refusal: Refusal): RpcError {
  const clientsFault = refusal.status === "denied" || refusal.status === "invalid_arguments";
  return {
    code: clientsFault ? CODES.invalidParams : CODES.internal,
    message: refusal.message,
    data: refusal.toJSON(),
  };
}

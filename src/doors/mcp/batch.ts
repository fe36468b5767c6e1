import { CODES } from "../../contracts/mcp.ts";
import type { Json } from "../../json/value.ts";
import type { RpcResponse } from "./respond.ts";
import { errorText, idOf } from "./rpc.ts";

const ALWAYS_KEPT = 4096;

/**
 * A batch's answers leave together, so they share the limit on one result. An answer that no longer fits is left out,
 * and never counts as delivered: sending the call again collects a write's result.
 */
export function keepWithin(maxBytes: number) {
  const message = `This call was made, but its answer would take the batch's past ${maxBytes} bytes (limits.result_bytes). Send the same call by itself to get it.`;
  let held = 0;

  return (request: Json) =>
    (response: RpcResponse | null): RpcResponse | null => {
      const size = response ? Buffer.byteLength(response.text) : 0;
      if (size <= ALWAYS_KEPT) return response;
      if (held > 0 && held + size > maxBytes)
        return { status: 200, text: errorText(idOf(request), { code: CODES.internal, message }) };
      held += size;
      return response;
    };
}

import { isJsonObject, type JsonObject } from "../../lib/json/index.ts";
import type { RpcFailure } from "./connect.ts";
import type { RpcReply } from "./rpc.ts";
import { lost } from "./transport.ts";

const MAX_PAGES = 2000;
const MAX_ITEMS = 50_000;

/** Reads a paged list to its end. Part of a list is never returned: it would make the rest look removed. */
export async function readList(
  field: string,
  page: (params: { cursor?: string }) => Promise<RpcReply>,
): Promise<JsonObject[] | RpcFailure> {
  const items: JsonObject[] = [];
  const cursors = new Set<string>();
  for (let params = {}; cursors.size < MAX_PAGES && items.length <= MAX_ITEMS; ) {
    const reply = await page(params);
    if (reply.kind !== "answered") return reply;
    const { [field]: found, nextCursor: cursor } = reply.result;
    if (!Array.isArray(found)) return lost("malformed_result", `The server's answer holds no list of ${field}.`);
    for (const item of found) if (isJsonObject(item)) items.push(item);
    // A cursor that comes round again has shown all there is.
    if (typeof cursor !== "string" || cursor === "" || cursors.has(cursor)) return items;
    cursors.add(cursor);
    params = { cursor };
  }
  return lost("result_too_large", `The server's list of ${field} runs past ${MAX_PAGES} pages or ${MAX_ITEMS} items.`);
}

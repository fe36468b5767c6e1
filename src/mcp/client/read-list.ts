import { isJsonObject, type JsonObject } from "../../lib/json/value.ts";
import type { Setback } from "./connect.ts";
import type { Reply } from "./rpc.ts";
import { lost } from "./transport.ts";

const MOST_PAGES = 2000;
const MOST_ITEMS = 50_000;

/** Reads a paged list to its end. Part of a list is never returned: it would make the rest look removed. */
export async function readList(
  field: string,
  page: (params: { cursor?: string }) => Promise<Reply>,
): Promise<JsonObject[] | Setback> {
  const items: JsonObject[] = [];
  const cursors = new Set<string>();
  for (let params = {}; cursors.size < MOST_PAGES && items.length <= MOST_ITEMS; ) {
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
  return lost(
    "result_too_large",
    `The server's list of ${field} runs past ${MOST_PAGES} pages or ${MOST_ITEMS} items.`,
  );
}

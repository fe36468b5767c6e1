import type { IncomingMessage } from "node:http";
import type { Settings } from "../../config/settings.ts";
import { PropylonError } from "../../contracts/errors.ts";
import { parseJson } from "../../json/parse.ts";
import { isJsonObject, type JsonObject } from "../../json/value.ts";
import { readBody } from "../http.ts";
import type { Turn } from "../turns.ts";

export async function readChatRequest(
  request: IncomingMessage,
  { limits }: Settings,
  joinLine?: () => Turn,
): Promise<JsonObject> {
  const text = await readBody(request, limits.model_request_bytes, "limits.model_request_bytes", joinLine);
  const body = parseJson(text, limits.json_depth);
  if (!isJsonObject(body)) throw new PropylonError("invalid", "The request must be a JSON object.");
  return body;
}

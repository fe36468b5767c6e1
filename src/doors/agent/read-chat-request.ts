import type { IncomingMessage } from "node:http";
import type { Settings } from "../../config/settings.ts";
import { PropylonError } from "../../contracts/errors.ts";
import type { Line } from "../../contracts/turns.ts";
import { parseMessage } from "../../json/parse-message.ts";
import { isJsonObject, type JsonObject } from "../../json/value.ts";
import { readBody } from "../http.ts";

export async function readChatRequest(
  request: IncomingMessage,
  { limits }: Settings,
  line?: Line,
): Promise<JsonObject> {
  const text = await readBody(request, limits.model_request_bytes, "limits.model_request_bytes", line);
  const body = parseMessage(text, limits.json_depth);
  if (!isJsonObject(body)) throw new PropylonError("invalid", "The request must be a JSON object.");
  return body;
}

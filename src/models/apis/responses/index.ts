import { objectOf } from "../../../lib/json/index.ts";
import { SSE_KEEP_ALIVE } from "../../../lib/net/sse.ts";
import type { ModelApi } from "../api.ts";
import { namedEvent } from "../read-events.ts";
import { bearerHeaders } from "../requests.ts";
import { confineResponsesRequest } from "./confine.ts";
import { fromChat } from "./from-chat.ts";
import { asEvents, readResponseEvents, responseFrom } from "./read.ts";
import { parseResponsesRequest } from "./request.ts";
import { toChat } from "./to-chat.ts";

/** OpenAI's Responses. */
export const responses: ModelApi = {
  name: "responses",
  path: "/responses",

  parseRequest: (body, redact) => ({ api: responses, ...parseResponsesRequest(body, redact) }),
  confine: confineResponsesRequest,
  errorBody: (error) => ({ error: { ...error, param: error.param ?? null } }),
  eventOf: namedEvent,
  errorEventOf(body) {
    const error = objectOf(body.error ?? body);
    // The reference has these fields at the top, and the SDKs throw only at an `error`.
    return namedEvent({ type: "error", code: error.code ?? null, message: error.message, param: null, error });
  },
  keepAlive: () => SSE_KEEP_ALIVE,
  lastEvent: "",

  headersFor: bearerHeaders,
  fromChat,
  withLimit: (request, max_output_tokens) => ({ max_output_tokens, ...request }),
  leastOutput: 16,
  readWhole: responseFrom,
  readStream: readResponseEvents,
  asStream: asEvents,
  toChat,
};

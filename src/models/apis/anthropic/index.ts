import { objectOf } from "../../../lib/json/index.ts";
import { sseEvent } from "../../../lib/net/sse.ts";
import type { ModelApi } from "../api.ts";
import { namedEvent } from "../read-events.ts";
import { confineMessagesHeaders, confineMessagesRequest } from "./confine.ts";
import { fromChat } from "./from-chat.ts";
import { asEvents, messageFrom, readMessageEvents } from "./read.ts";
import { parseMessagesRequest, withMessagesLimit } from "./request.ts";
import { toChat } from "./to-chat.ts";

const ERROR_TYPES: Readonly<Record<number, string>> = {
  400: "invalid_request_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  529: "overloaded_error",
};

/** Anthropic's Messages. */
export const anthropic: ModelApi = {
  name: "anthropic",
  path: "/messages",
  countPath: "/messages/count_tokens",

  parseRequest: (...given) => ({ api: anthropic, ...parseMessagesRequest(...given) }),
  confine: confineMessagesRequest,
  confineHeaders: confineMessagesHeaders,
  errorBody: ({ message, code }, status) => ({
    type: "error",
    error: { type: ERROR_TYPES[status] ?? "api_error", message, code },
  }),
  eventOf: namedEvent,
  errorEventOf: (body) => namedEvent({ type: "error", error: objectOf(body.error ?? body) }),
  keepAlive: () => sseEvent('{"type":"ping"}', "ping"),
  lastEvent: "",

  headersFor: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  fromChat,
  withLimit: withMessagesLimit,
  leastOutput: 1,
  readWhole: messageFrom,
  readStream: readMessageEvents,
  asStream: asEvents,
  toChat,
};

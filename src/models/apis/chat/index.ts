import { type JsonObject, stringifyJson } from "../../../lib/json/index.ts";
import { sseEvent } from "../../../lib/net/sse.ts";
import type { AgentApi } from "../agent-api.ts";
import { bearerHeaders } from "../requests.ts";
import { confineChatRequest } from "./confine.ts";
import { asChunks, completionFrom, readChunks } from "./read.ts";
import { parseChatRequest, withChatLimit } from "./request.ts";
import { rewriteStream, rewriteWhole } from "./rewrite-reply.ts";
import { callsIn, rewriteChatRequest, systemTextsIn, toolsIn, withNotes } from "./rewrite-request.ts";

const eventOf = (chunk: JsonObject) => sseEvent(stringifyJson(chunk));

/** OpenAI's chat completions, which most other servers speak too. */
export const chat: AgentApi = {
  name: "chat",
  path: "/chat/completions",

  parseRequest: (body, redact) => ({ api: chat, ...parseChatRequest(body, redact) }),
  confine: confineChatRequest,
  errorBody: (error) => ({ error: { ...error } }),
  eventOf,
  errorEventOf: (body) => eventOf(body.error ? body : { error: body }),
  // Hermes counts a comment as silence.
  keepAlive: (first) =>
    eventOf({
      ...(first ? { id: first.id, created: first.created, model: first.model } : { id: "", created: 0, model: "" }),
      object: "chat.completion.chunk",
      choices: [{ index: 0, delta: {}, finish_reason: null }],
    }),
  lastEvent: sseEvent("[DONE]"),
  cutOff: ({ open }, last) => ({
    ...last,
    choices: open.map((index) => ({ index, delta: {}, finish_reason: "length" })),
    usage: undefined,
  }),

  headersFor: bearerHeaders,
  fromChat: (request) => request,
  withLimit: withChatLimit,
  leastOutput: 1,
  readWhole: completionFrom,
  readStream: readChunks,
  asStream: asChunks,
  toChat: () => (chunk) => [chunk],

  toolsIn,
  systemTextsIn,
  callsIn,
  withNotes,
  rewriteRequest: rewriteChatRequest,
  rewriteStream,
  rewriteWhole,
  answerOf: (id, content) => ({
    id,
    object: "chat.completion",
    choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }],
  }),
};

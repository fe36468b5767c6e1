import { stringifyJson } from "../../../lib/json/index.ts";
import { sseEvent } from "../../../lib/net/sse.ts";
import type { ModelApi } from "../api.ts";
import { confineChatRequest } from "./confine.ts";
import { asChunks, completionFrom, readChunks } from "./read.ts";
import { parseChatRequest } from "./request.ts";
import { rewriteStream, rewriteWhole } from "./rewrite-reply.ts";
import { ChatReasoningCache, resultsIn, rewriteChatRequest, systemTextsIn, toolsIn } from "./rewrite-request.ts";
import { ChatTranscript } from "./transcript.ts";

/** OpenAI's chat completions, which most other servers speak too. */
export const chat: ModelApi = {
  path: "/chat/completions",

  parseRequest: (body, redact) => ({ api: chat, ...parseChatRequest(body, redact) }),
  readWhole: completionFrom,
  readStream: readChunks,
  asStream: asChunks,
  createTranscript: () => new ChatTranscript(),

  errorBody: (error) => ({ error }),
  eventOf: (chunk) => sseEvent(stringifyJson(chunk)),
  emptyChunk: (first) => ({
    ...(first ? { id: first.id, created: first.created, model: first.model } : { id: "", created: 0, model: "" }),
    object: "chat.completion.chunk",
    choices: [{ index: 0, delta: {}, finish_reason: null }],
  }),
  lastEvent: sseEvent("[DONE]"),

  toolsIn,
  systemTextsIn,
  resultsIn,
  confine: confineChatRequest,
  rewriteRequest: rewriteChatRequest,
  rewriteStream,
  rewriteWhole,
  createReasoningCache: () => new ChatReasoningCache(),
  answerOf: (id, content) => ({
    id,
    object: "chat.completion",
    choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }],
  }),
};

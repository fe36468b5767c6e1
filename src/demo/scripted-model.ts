import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type Server, type ServerResponse } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { messageOf } from "../core/index.ts";
import { sendJson, whenClientLeaves } from "../http/messages.ts";
import { orAbort, type Signal } from "../lib/async/index.ts";
import { type Json, stringifyJson } from "../lib/json/index.ts";
import { sseEvent, writeStreamed } from "../lib/net/sse.ts";

interface ChatBody {
  readonly model: string;
  readonly messages: readonly { readonly role: string; readonly content?: Json }[];
  readonly tools?: readonly { readonly function: { readonly name: string } }[];
  readonly stream?: boolean;
  readonly stream_options?: { readonly include_usage?: boolean };
  readonly max_tokens?: number;
  readonly max_completion_tokens?: number;
}

export interface ScriptedRequest {
  /** The body as it arrived, and as JSON. */
  readonly raw: string;
  readonly body: ChatBody;
  readonly headers: IncomingHttpHeaders;
  /** The last user message, and the tool results that follow it. */
  readonly task: string;
  readonly results: readonly string[];
  /** The names of the tools on offer. */
  readonly tools: readonly string[];
  /** Aborts when the connection closes before the answer is complete. */
  readonly closed: Signal;
}

export interface ScriptedTurn {
  /** An iterable streams piece by piece, and may be slow or endless. */
  readonly text?: string | Iterable<string> | AsyncIterable<string>;
  /** `args` as a string is sent as it is, malformed or not. */
  readonly calls?: readonly { readonly name: string; readonly args?: Json; readonly id?: string }[];
  /** Tokens to report: 100 and 10 when unset, none when null. Output past the request's limit ends the turn with `length`. */
  readonly usage?: { readonly input: number; readonly output: number } | null;
  readonly ignoresLimit?: boolean;
  readonly finish?: string;
  /** After the text and the calls, if any: stay silent for ever, or drop the connection. */
  readonly end?: "hang" | "cut";
  /** Answer with this HTTP error instead. */
  readonly fail?: { readonly status: number; readonly message?: string; readonly code?: string };
}

export type Script = (request: ScriptedRequest) => string | ScriptedTurn | Promise<string | ScriptedTurn>;

/** An OpenAI-compatible server whose every answer comes from `script`. The caller makes it listen. */
export function createScriptedModel(script: Script): Server {
  return createServer(async (incoming, response) => {
    if (incoming.url === "/v1/models") return sendJson(response, 200, { object: "list", data: [{ id: "scripted" }] });
    if (incoming.url !== "/v1/chat/completions") return sendJson(response, 404, { error: { message: "Not found." } });
    try {
      const request = describe(await readAll(incoming), incoming.headers, whenClientLeaves(response));
      const turn = await script(request);
      await play(typeof turn === "string" ? { text: turn } : turn, request, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendJson(response, 500, { error: { message: `The script failed: ${messageOf(error)}` } });
    }
  });
}

function describe(raw: string, headers: IncomingHttpHeaders, closed: Signal): ScriptedRequest {
  const body: ChatBody = JSON.parse(raw);
  const textOf = (content: Json = "") => (typeof content === "string" ? content : JSON.stringify(content));
  const asked = body.messages.findLastIndex(({ role }) => role === "user");
  const results = body.messages
    .slice(asked + 1)
    .flatMap(({ role, content }) => (role === "tool" ? textOf(content) : []));
  const tools = body.tools?.map((tool) => tool.function.name) ?? [];
  return { raw, body, headers, task: textOf(body.messages[asked]?.content), results, tools, closed };
}

async function play(turn: ScriptedTurn, { body, closed }: ScriptedRequest, response: ServerResponse): Promise<void> {
  if (turn.fail) {
    const { status, message = "The scripted model failed.", code = null } = turn.fail;
    return sendJson(response, status, { error: { message, type: "scripted_error", code } });
  }
  const { calls, finish_reason, usage } = endingOf(turn, body);
  const pieces = typeof turn.text === "string" ? [turn.text] : (turn.text ?? []);
  const head = { id: `chatcmpl-${randomBytes(8).toString("hex")}`, created: 0, model: body.model };
  const breakOff = () => void (turn.end === "cut" && response.socket?.end());

  if (!body.stream) {
    let content = "";
    for await (const piece of pieces) {
      if (closed.aborted) return;
      content += piece;
    }
    if (turn.end) return breakOff();
    const message = { role: "assistant", content: content || null, tool_calls: calls.length > 0 ? calls : undefined };
    const choices = [{ index: 0, message, finish_reason }];
    return sendJson(response, 200, { ...head, object: "chat.completion", choices, usage });
  }

  const send = async (fields: object) => {
    closed.throwIfAborted();
    const chunk = { ...head, object: "chat.completion.chunk", ...fields };
    if (!writeStreamed(response, sseEvent(JSON.stringify(chunk)))) await orAbort(once(response, "drain"), closed);
  };
  const say = (delta: object, reason: string | null = null) =>
    send({ choices: [{ index: 0, delta: { role: "assistant", ...delta }, finish_reason: reason }] });
  for await (const content of pieces) await say({ content });
  for (const [index, { function: whole, ...call }] of calls.entries()) {
    // In two parts, as real backends split them.
    const half = whole.arguments.length >> 1;
    await say({ tool_calls: [{ index, ...call, function: { ...whole, arguments: whole.arguments.slice(0, half) } }] });
    await say({ tool_calls: [{ index, function: { arguments: whole.arguments.slice(half) } }] });
  }
  if (turn.end) return breakOff();
  await say({ role: undefined }, finish_reason);
  if (usage && body.stream_options?.include_usage) await send({ choices: [], usage });
  response.end(sseEvent("[DONE]"));
}

function endingOf(turn: ScriptedTurn, body: ChatBody) {
  const { input, output: wanted } = turn.usage ?? { input: 100, output: 10 };
  const limit = turn.ignoresLimit ? wanted : (body.max_completion_tokens ?? body.max_tokens ?? wanted);
  const output = Math.min(wanted, limit);
  const calls = (output < wanted ? [] : (turn.calls ?? [])).map(({ name, args = {}, id }) => ({
    id: id ?? `call_${randomBytes(8).toString("hex")}`,
    type: "function",
    function: { name, arguments: typeof args === "string" ? args : stringifyJson(args) },
  }));
  return {
    calls,
    finish_reason: turn.finish ?? (output < wanted ? "length" : calls.length > 0 ? "tool_calls" : "stop"),
    usage:
      turn.usage === null
        ? undefined
        : { prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
  };
}

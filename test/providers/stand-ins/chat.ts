// Chat completions, as far as all providers agree. Each adds its own `check` of a request, and its own ways of answering.
import { randomBytes } from "node:crypto";
import { inHalves, KEY, Refused, tokensIn } from "./serve.ts";

export const errorOf = (message, code = null, param = null, type = "invalid_request_error") => ({
  error: { message, type, param, code },
});

export function refuse(...words) {
  throw new Refused(400, errorOf(...words));
}

export function checkBearer(headers) {
  if (headers.authorization !== `Bearer ${KEY}`)
    throw new Refused(401, errorOf("Incorrect API key provided.", "invalid_api_key"));
}

export const ERRORS = {
  rate_limit: {
    status: 429,
    headers: { "retry-after": "25" },
    body: errorOf("Rate limit reached in org-SECRETNAME.", "rate_limit_exceeded"),
  },
  no_credit: { status: 402, body: errorOf("Insufficient Balance") },
  context: {
    status: 400,
    body: errorOf(
      "This model's maximum context length is 200000 tokens. Please reduce the length of the messages.",
      "context_length_exceeded",
    ),
  },
};

export const dataEvents = (chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`);

export const turnsIn = ({ messages }) => messages.filter(({ role }) => role === "assistant");

const partsOf = (content) => (Array.isArray(content) ? content : [{ text: content ?? "" }]);
const textIn = ({ content }) => partsOf(content).reduce((all, { text = "" }) => all + text, "");

function checkHistory(messages) {
  let open = [];
  for (const { role, tool_calls = [], tool_call_id } of messages) {
    if (role === "tool" ? !open.includes(tool_call_id) : open.length > 0)
      refuse(
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
      );
    open = role === "tool" ? open.filter((id) => id !== tool_call_id) : tool_calls.map(({ id }) => id);
  }
}

/**
 * `attach(step)` gives the deltas with which a provider opens a turn, and `isBack(message, step)` says whether they have
 * come back. `dress` has the last word on each chunk, and on the whole answer.
 */
export const chatWire = ({
  check = () => {},
  attach,
  isBack,
  callOf,
  usageOf = (usage) => usage,
  dress = (part) => part,
  limitsOutput = true,
} = {}) => ({
  read(body, standIn) {
    const { messages, tools = [] } = body;
    check(body, standIn);
    checkHistory(messages);
    for (const turn of isBack ? turnsIn(body) : []) {
      const id = turn.tool_calls?.[0].id;
      if (standIn.turns.has(id) && !isBack(turn, standIn.turns.get(id))) standIn.lost.push(id);
    }
    const asked = messages.findLastIndex(({ role }) => role === "user");
    return {
      system: messages[0].role === "system" ? textIn(messages[0]) : "",
      task: textIn(messages[asked]),
      results: messages.slice(asked).flatMap((message) => (message.role === "tool" ? textIn(message) : [])),
      tools: tools.map((tool) => tool.function.name),
      pictures: partsOf(messages[asked].content).flatMap(({ image_url }) => image_url?.url.split(",")[1] ?? []),
    };
  },

  write({ text, calls, usage: given }, { body, results }, standIn) {
    const step = `Step ${results.length + 1}.`;
    const wanted = given?.output ?? 20;
    const output = limitsOutput ? Math.min(wanted, body.max_completion_tokens ?? body.max_tokens) : wanted;
    const input = tokensIn([body.messages, body.tools]);
    const tool_calls = (output < wanted ? [] : calls).map(({ name, input: args }, index) => ({
      index,
      id: `call_${randomBytes(12).toString("hex")}`,
      type: "function",
      function: { name, arguments: args },
      ...callOf?.(index, step),
    }));
    if (tool_calls[0]) standIn.turns.set(tool_calls[0].id, step);
    const usage = usageOf({ prompt_tokens: input, completion_tokens: output, total_tokens: input + output }, body);
    standIn.bill += usage.cost ?? usage.prompt_tokens * 3e-6 + output * 15e-6;
    const finish_reason = output < wanted ? "length" : tool_calls[0] ? "tool_calls" : "stop";
    const head = { id: "chatcmpl-standin", created: 1, model: body.model };
    const { pieces = [], whole = {} } = attach?.(step) ?? {};

    const deltas = [{ role: "assistant", content: "" }, ...pieces, ...inHalves(text).map((content) => ({ content }))];
    for (const call of tool_calls) {
      const [start, end] = callOf ? [call.function.arguments] : inHalves(call.function.arguments);
      deltas.push({ tool_calls: [{ ...call, function: { ...call.function, arguments: start } }] });
      if (end) deltas.push({ tool_calls: [{ index: call.index, function: { arguments: end } }] });
    }
    const chunkOf = (fields) => dress({ ...head, object: "chat.completion.chunk", ...fields });
    const isCounted = body.stream_options?.include_usage;
    const chunks = [
      ...deltas.map((delta) => chunkOf({ choices: [{ index: 0, delta, finish_reason: null }] })),
      chunkOf({ choices: [{ index: 0, delta: {}, finish_reason }], usage: isCounted ? undefined : usage }),
      ...(isCounted ? [chunkOf({ choices: [], usage })] : []),
    ];
    const message = { role: "assistant", content: text || null, ...whole, tool_calls: tool_calls[0] && tool_calls };
    return {
      whole: JSON.stringify(
        dress({ ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage }),
      ),
      events: [...dataEvents(chunks), "data: [DONE]\n\n"],
    };
  },
});

export const chatProvider = (host, model, wire, more = {}) => ({
  host,
  base: "/v1",
  model,
  wires: { "/chat/completions": chatWire(wire) },
  checkKey: checkBearer,
  ...more,
  errors: { ...ERRORS, ...more.errors },
});

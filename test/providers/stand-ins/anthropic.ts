// Anthropic's Messages API. Sources: the types and comments of @anthropic-ai/sdk 1.25, and for caching the rules of its
// guide as Spring AI's manual and LiteLLM 1.115 repeat them: four marks, a look back of 20 blocks, a least length,
// writes at 1.25 or 2 times the input price, and reads at a tenth.
import { hash, randomBytes } from "node:crypto";
import { inHalves, KEY, namedEvents, Refused, tokensIn, unknownKey } from "./serve.ts";

const FIELDS = [
  ...["model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "stop_sequences", "thinking"],
  ...["output_config", "metadata", "cache_control", "service_tier", "temperature", "top_p", "top_k"],
];
const BLOCKS = {
  text: ["text", "citations"],
  image: ["source"],
  document: ["source", "title"],
  thinking: ["thinking", "signature"],
  redacted_thinking: ["data"],
  tool_use: ["id", "name", "input"],
  tool_result: ["tool_use_id", "content", "is_error"],
};
const USD = { input: 3e-6, output: 15e-6 };
const CACHE = { marks: 4, lookBack: 20, leastTokens: 1024, read: 0.1, write: { "5m": 1.25, "1h": 2 } };

const errorOf = (type, message) => ({ type: "error", error: { type, message }, request_id: "req_standin" });
function refuse(message) {
  throw new Refused(400, errorOf("invalid_request_error", message));
}

const blocksOf = (content = []) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
const textIn = (content) => blocksOf(content).reduce((all, { text = "" }) => all + text, "");

/** The prompt in the order in which it is cached, each block with the hash and the size of all up to it. */
function prefixesOf({ tools = [], system, messages }) {
  const blocks = [
    ...tools,
    ...blocksOf(system),
    ...messages.flatMap(({ role, content }) => blocksOf(content).map((block) => ({ role, ...block }))),
  ];
  let [key, tokens] = ["", 0];
  return blocks.map(({ cache_control, ...block }) => {
    const before = key;
    key = hash("sha256", key + JSON.stringify(block));
    tokens += block.type === "image" ? 1000 : tokensIn(block);
    return { block, mark: cache_control, before, key, tokens };
  });
}

function checkBlocks(content, at) {
  for (const [index, block] of blocksOf(content).entries()) {
    const extra = BLOCKS[block.type] ? unknownKey(block, ["type", "cache_control", ...BLOCKS[block.type]]) : "type";
    if (extra) refuse(`${at}.${index}.${extra}: Extra inputs are not permitted`);
    if (block.type === "text" && block.text.trim() === "")
      refuse("messages: text content blocks must contain non-whitespace text");
    if (block.type === "tool_use" && !/^[\w-]+$/.test(block.id))
      refuse(`${at}.${index}.tool_use.id: String should match pattern`);
    if (block.type === "tool_use" && block.input?.constructor !== Object)
      refuse(`${at}.${index}.tool_use.input: Input should be a valid dictionary`);
    if (block.type === "tool_result") checkBlocks(block.content, `${at}.${index}.content`);
  }
}

function checkTurns(messages) {
  const ids = messages.flatMap(({ content }) =>
    blocksOf(content).flatMap(({ type, id }) => (type === "tool_use" ? id : [])),
  );
  if (new Set(ids).size < ids.length) refuse("messages: `tool_use` ids must be unique");
  let open = [];
  for (const [index, { role, content, ...rest }] of messages.entries()) {
    if (!["user", "assistant"].includes(role) || Object.keys(rest).length > 0)
      refuse(`messages.${index}: Unexpected role or field`);
    if (blocksOf(content).length === 0) refuse(`messages.${index}: all messages must have non-empty content`);
    checkBlocks(content, `messages.${index}.content`);
    const answered = blocksOf(content).flatMap(({ tool_use_id }) => tool_use_id ?? []);
    const leading = blocksOf(content)
      .slice(0, open.length)
      .map(({ tool_use_id }) => tool_use_id);
    if (answered.length !== open.length || open.some((id) => !leading.includes(id)))
      refuse(`messages.${index}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after`);
    open = blocksOf(content).flatMap(({ type, id }) => (type === "tool_use" ? id : []));
  }
  if (messages.at(-1).role !== "user") refuse("This model does not support assistant message prefill.");
}

/** A signature holds for its text, and for the conversation before it. */
const signatureOf = (before, thinking) => hash("sha256", before + thinking, "base64");

function read(body, standIn, headers) {
  const { tools = [], messages, thinking, max_tokens } = body;
  if (headers["anthropic-version"] !== "2023-06-01") refuse("anthropic-version: header is required");
  if (unknownKey(body, FIELDS)) refuse(`${unknownKey(body, FIELDS)}: Extra inputs are not permitted`);
  if (!Number.isInteger(max_tokens)) refuse("max_tokens: Field required");
  for (const field of ["temperature", "top_p"]) if (field in body) refuse(`\`${field}\` is deprecated for this model.`);
  if (thinking?.type === "enabled" && !(thinking.budget_tokens >= 1024 && thinking.budget_tokens < max_tokens))
    refuse("`max_tokens` must be greater than `thinking.budget_tokens`");
  if (thinking?.type === "enabled" && ["any", "tool"].includes(body.tool_choice?.type))
    refuse("Thinking may not be enabled when tool_choice forces tool use.");
  for (const [index, { input_schema }] of tools.entries()) {
    if (input_schema?.type !== "object") refuse(`tools.${index}.custom.input_schema.type: Field required`);
    if (input_schema.anyOf || input_schema.oneOf || input_schema.allOf)
      refuse(
        `tools.${index}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`,
      );
  }
  checkBlocks(body.system, "system");
  checkTurns(messages);

  const prefixes = prefixesOf(body);
  const marks = prefixes.filter(({ mark }) => mark).length;
  if (marks > CACHE.marks) refuse(`A maximum of 4 blocks with cache_control may be provided. Found ${marks}.`);
  for (const { block, before } of prefixes)
    if (block.type === "thinking" && block.signature !== signatureOf(before, block.thinking))
      refuse("messages.1.content.0: Invalid `signature` in `thinking` block");
  for (const blocks of messages.map(({ content }) => blocksOf(content))) {
    const id = blocks.find(({ type }) => type === "tool_use")?.id;
    if (standIn.turns.has(id) && blocks[0].type !== "thinking") standIn.lost.push(id);
  }

  const said = messages.flatMap(({ role, content }) => (role === "user" ? blocksOf(content) : []));
  const asked = said.findLastIndex(({ type }) => type === "text");
  return {
    prefixes,
    system: textIn(body.system),
    task: said[asked]?.text,
    results: said.slice(asked + 1).flatMap(({ type, content }) => (type === "tool_result" ? textIn(content) : [])),
    tools: tools.map(({ name }) => name),
    pictures: said.flatMap(({ source }) => source?.data ?? []),
  };
}

function charge({ prefixes }, output_tokens, standIn) {
  const marked = prefixes.flatMap(({ mark, tokens }, index) => (mark && tokens >= CACHE.leastTokens ? index : []));
  const reach = marked.flatMap((index) => prefixes.slice(Math.max(0, index - CACHE.lookBack + 1), index + 1));
  const cached = Math.max(0, ...reach.map(({ key, tokens }) => (standIn.memory.has(key) ? tokens : 0)));
  const written = { "5m": 0, "1h": 0 };
  let upTo = cached;
  for (const { key, tokens, mark } of marked.map((index) => prefixes[index])) {
    standIn.memory.set(key, true);
    written[mark.ttl ?? "5m"] += Math.max(0, tokens - upTo);
    upTo = Math.max(upTo, tokens);
  }
  const all = prefixes.at(-1).tokens;
  const weighed =
    all - upTo + cached * CACHE.read + written["5m"] * CACHE.write["5m"] + written["1h"] * CACHE.write["1h"];
  standIn.bill += weighed * USD.input + output_tokens * USD.output;
  standIn.uncachedBill = (standIn.uncachedBill ?? 0) + all * USD.input + output_tokens * USD.output;
  return {
    input_tokens: all - upTo,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: upTo - cached,
    cache_creation: { ephemeral_5m_input_tokens: written["5m"], ephemeral_1h_input_tokens: written["1h"] },
    output_tokens,
  };
}

function write({ text, calls, usage: given }, seen, standIn) {
  const thinking = `Step ${seen.results.length + 1}.`;
  const wanted = given?.output ?? 20;
  const isCut = wanted > seen.body.max_tokens;
  const content = [
    { type: "thinking", thinking, signature: signatureOf(seen.prefixes.at(-1).key, thinking) },
    ...(text ? [{ type: "text", text }] : []),
    ...(isCut ? [] : calls).map(({ name, input }) => ({
      type: "tool_use",
      id: `toolu_${randomBytes(9).toString("hex")}`,
      name,
      input,
    })),
  ];
  const first = content.find(({ type }) => type === "tool_use");
  if (first) standIn.turns.set(first.id, true);
  const usage = charge(seen, Math.min(wanted, seen.body.max_tokens), standIn);
  const stop_reason = isCut ? "max_tokens" : first ? "tool_use" : "end_turn";
  const message = {
    id: "msg_standin",
    type: "message",
    role: "assistant",
    model: seen.body.model,
    stop_sequence: null,
  };

  const deltasOf = ({ type, ...block }) =>
    ({
      text: () => inHalves(block.text).map((piece) => ({ type: "text_delta", text: piece })),
      tool_use: () =>
        ["", ...(block.input === "{}" ? [] : inHalves(block.input))].map((partial_json) => ({
          type: "input_json_delta",
          partial_json,
        })),
      thinking: () => [
        ...inHalves(thinking).map((piece) => ({ type: "thinking_delta", thinking: piece })),
        { type: "signature_delta", signature: block.signature },
      ],
    })[type]();
  const EMPTY = { text: { text: "" }, tool_use: { input: {} }, thinking: { thinking: "", signature: "" } };
  const events = [
    {
      type: "message_start",
      message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: "ping" },
    ...content.flatMap((block, index) => [
      { type: "content_block_start", index, content_block: { ...block, ...EMPTY[block.type] } },
      ...deltasOf(block).map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason, stop_sequence: null },
      usage: { input_tokens: null, output_tokens: usage.output_tokens },
    },
    { type: "message_stop" },
  ];
  // A call's input is put in as text, so that every digit stays.
  const whole = JSON.stringify({ ...message, content, stop_reason, usage }).replace(
    /"input":("(?:[^"\\]|\\.)*")/g,
    (_, quoted) => `"input":${JSON.parse(quoted)}`,
  );
  return { whole, events: namedEvents(events) };
}

const begun = {
  type: "message_start",
  message: { id: "msg_standin", content: [], usage: { input_tokens: 9, output_tokens: 1 } },
};

export const anthropic = {
  host: "api.anthropic.com",
  base: "/v1",
  api: "anthropic",
  model: "claude-sonnet-5-5",
  price: { input: 3, output: 15, cached_input: 0.3, cache_write: 3.75 },
  wires: { "/messages": { read, write } },
  other: (path, body) =>
    path === "/messages/count_tokens" &&
    ("max_tokens" in body
      ? refuse("max_tokens: Extra inputs are not permitted")
      : { input_tokens: prefixesOf(body).at(-1).tokens }),
  checkKey(headers) {
    if (headers["x-api-key"] !== KEY) throw new Refused(401, errorOf("authentication_error", "invalid x-api-key"));
  },
  errors: {
    rate_limit: {
      status: 429,
      headers: { "retry-after": "25" },
      body: errorOf(
        "rate_limit_error",
        "This request would exceed the rate limit for your organization (org-SECRETNAME).",
      ),
    },
    no_credit: {
      status: 400,
      body: errorOf("invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
    },
    context: {
      status: 400,
      body: errorOf("invalid_request_error", "prompt is too long: 215000 tokens > 200000 maximum"),
    },
    in_stream: { status: 200, body: namedEvents([begun, errorOf("overloaded_error", "Overloaded")]).join("") },
  },
};

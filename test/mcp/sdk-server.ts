// A server built on the official SDK, with the tools, resources and prompts that the conformance suite asks for by name.
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, ProtocolError, Server } from "@modelcontextprotocol/server";
import { listenOnLoopback } from "../support/scratch.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const text = (words) => ({ type: "text", text: words });
const image = { type: "image", data: PIXEL, mimeType: "image/png" };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });
const say = (words) => ({ content: [text(words)] });
const fromUser = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

const elicit = (field, type = "string") => ({
  method: "elicitation/create",
  params: { message: `${field}?`, requestedSchema: { type: "object", properties: { [field]: { type } } } },
});
const sample = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("A greeting?") }], maxTokens: 50 },
};
const roots = { method: "roots/list", params: {} };

/** Asks for `inputRequests` until every one has been answered. */
const needing =
  (inputRequests, { state = undefined, done = say("state-ok") } = {}) =>
  ({ responses, requestState }) => {
    if (requestState !== undefined && requestState !== state) throw new ProtocolError(-32602, "Altered state.");
    const answered = Object.keys(inputRequests).every((key) => responses?.[key]);
    return answered ? done : { resultType: "input_required", inputRequests, ...(state && { requestState: state }) };
  };

async function thrice(action) {
  for (const step of [0, 50, 100]) await action(step).then(() => setTimeout(50));
  return say("Done.");
}

const TOOLS = {
  test_simple_text: () => say("Plain words."),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: "audio", data: "UklGRiQAAABXQVZF", mimeType: "audio/wav" }] }),
  test_embedded_resource: () => ({ content: [embedded("test://embedded-resource")] }),
  test_multiple_content_types: () => ({ content: [text("Three kinds:"), image, embedded("test://mixed")] }),
  test_error_handling: () => ({ ...say("It failed, as it should."), isError: true }),
  test_tool_with_progress: ({ request }) =>
    thrice(async (progress) => {
      const progressToken = request._meta?.progressToken;
      if (progressToken === undefined) return;
      await request.notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } });
    }),
  test_tool_with_logging: ({ request }) => thrice((step) => request.log("info", `At ${step}.`)),
  test_logging_tool: ({ request }) => request.log("info", "Unasked for.").then(() => say("Done.")),
  test_missing_capability: needing({ greeting: sample }),
  test_streaming_elicitation: needing({ user_name: elicit("name") }),
  test_input_required_result_elicitation: needing({ user_name: elicit("name") }),
  test_input_required_result_sampling: needing({ capital_question: sample }),
  test_input_required_result_list_roots: needing({ client_roots: roots }),
  test_input_required_result_request_state: needing({ confirm: elicit("ok", "boolean") }, { state: "kept" }),
  test_input_required_result_tampered_state: needing({ confirm: elicit("ok", "boolean") }, { state: "sealed" }),
  test_input_required_result_multiple_inputs: needing(
    { user_name: elicit("name"), greeting: sample, client_roots: roots },
    { state: "three" },
  ),
  test_input_required_result_multi_round: (round) =>
    round.requestState === undefined
      ? needing({ step1: elicit("name") }, { state: "first" })(round)
      : needing({ step2: elicit("color") }, { state: "second" })({ responses: round.responses }),
  test_input_required_result_capabilities(round) {
    const { sampling, elicitation } = round.request.envelope["io.modelcontextprotocol/clientCapabilities"];
    return needing({ ...(sampling && { greeting: sample }), ...(elicitation && { user_name: elicit("name") }) })(round);
  },
};

const PROMPTS = {
  test_simple_prompt: () => fromUser(text("A prompt.")),
  test_prompt_with_arguments: ({ args }) => fromUser(text(`arg1='${args.arg1}', arg2='${args.arg2}'`)),
  test_prompt_with_embedded_resource: ({ args }) => fromUser(embedded(args.resourceUri), text("Read it.")),
  test_prompt_with_image: () => fromUser(image, text("Look at it.")),
  test_input_required_result_prompt: needing({ user_context: elicit("context") }, { done: fromUser(text("Thanks.")) }),
};

const RESOURCES = {
  "test://static-text": { mimeType: "text/plain", text: "Some text." },
  "test://static-binary": { mimeType: "image/png", blob: PIXEL },
};

const described = (names) => Object.keys(names).map((name) => ({ name, description: `The fixture ${name}.` }));

const byName =
  (handlers) =>
  ({ params }, { mcpReq }) => {
    if (!Object.hasOwn(handlers, params.name)) throw new ProtocolError(-32602, `Nothing is named ${params.name}.`);
    const round = { responses: mcpReq.inputResponses, requestState: mcpReq.requestState() };
    return handlers[params.name]({ args: params.arguments, request: mcpReq, ...round });
  };

const METHODS = {
  "tools/list": () => ({ tools: described(TOOLS).map((tool) => ({ ...tool, inputSchema: { type: "object" } })) }),
  "tools/call": byName(TOOLS),
  "prompts/list": () => ({ prompts: described(PROMPTS) }),
  "prompts/get": byName(PROMPTS),
  "resources/list": () => ({ resources: described(RESOURCES).map((item) => ({ ...item, uri: item.name })) }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }),
  "resources/read"({ params: { uri } }) {
    const id = /^test:\/\/template\/(\w+)\/data$/.exec(uri)?.[1];
    const content = id ? { mimeType: "application/json", text: JSON.stringify({ id }) } : RESOURCES[uri];
    if (!content) throw new ProtocolError(-32602, "No such resource.", { uri });
    return { contents: [{ uri, ...content }] };
  },
  "completion/complete": () => ({ completion: { values: ["paris"] } }),
};

/** Serves until the test ends, and returns the endpoint. */
export async function startSdkServer() {
  const handler = createMcpHandler(() => {
    const capabilities = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };
    const server = new Server({ name: "fixture", version: "1.0.0" }, { capabilities });
    for (const [method, answer] of Object.entries(METHODS)) server.setRequestHandler(method, answer);
    return server;
  });
  const listener = getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false });
  return `${await listenOnLoopback(createServer(listener))}/mcp`;
}

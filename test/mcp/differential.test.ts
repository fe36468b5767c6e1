// The MCP handler is our own code, so the SDK's server is its referee: the same request gets the same verdict from both.
import { beforeAll, expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { startSdkServer } from "./sdk-server.ts";
import { ENVELOPE, legacy, MODERN, modern, send } from "./wire.ts";

let sdk;
let ours;

beforeAll(async () => {
  sdk = await startSdkServer();
  const gateway = await startGateway({
    servers: { fixture: { url: sdk, prefix: "", read_only: ["*"] } },
    callers: { phone: { tools: ["*"], resources_from: ["fixture"] } },
  });
  ours = `${gateway.url}/mcp`;
});

const VERSION = "io.modelcontextprotocol/protocolVersion";
const call = { name: "test_simple_text", arguments: {} };
const withHeaders = (request, headers) => ({ ...request, headers: { ...request.headers, ...headers } });
const withMeta = (meta) => ({ ...modern("tools/list"), body: legacy("tools/list", { _meta: meta }).body });
const notification = { jsonrpc: "2.0", method: "notifications/initialized" };

const ASKED = {
  "tools/call": call,
  "prompts/list": {},
  "prompts/get": { name: "test_prompt_with_arguments", arguments: { arg1: "a", arg2: "b" } },
  "resources/list": {},
  "resources/templates/list": {},
  "resources/read": { uri: "test://template/7/data" },
  "completion/complete": {
    ref: { type: "ref/prompt", name: "test_simple_prompt" },
    argument: { name: "a", value: "" },
  },
  ping: {},
  "logging/setLevel": { level: "info" },
  "no/such/method": {},
  constructor: {},
};

const REQUESTS = {
  ...Object.fromEntries(Object.entries(ASKED).map(([method, params]) => [`old ${method}`, legacy(method, params)])),
  ...Object.fromEntries(Object.entries(ASKED).map(([method, params]) => [`new ${method}`, modern(method, params)])),
  "a string id": legacy("ping", {}, "seven"),
  "the id 0": legacy("ping", {}, 0),
  "a missing resource": modern("resources/read", { uri: "test://missing" }),
  "an input request": modern("tools/call", {
    name: "test_input_required_result_request_state",
    _meta: { "io.modelcontextprotocol/clientCapabilities": { elicitation: {} } },
  }),
  "a missing capability": modern("tools/call", { name: "test_missing_capability" }),
  "discover from an old client": legacy("server/discover"),
  "initialize from a new client": modern("initialize"),
  "initialize under a new header": withHeaders(legacy("initialize"), { "mcp-protocol-version": MODERN }),
  "no version header": withHeaders(modern("tools/list"), { "mcp-protocol-version": undefined }),
  "an old version header": withHeaders(modern("tools/list"), { "mcp-protocol-version": "2025-11-25" }),
  "no method header": withHeaders(modern("tools/list"), { "mcp-method": undefined }),
  "another method in the header": withHeaders(modern("tools/call", call), { "mcp-method": "tools/list" }),
  "no name header": withHeaders(modern("tools/call", call), { "mcp-name": undefined }),
  "another name in the header": withHeaders(modern("tools/call", call), { "mcp-name": "test_image_content" }),
  "a name in base64": withHeaders(modern("tools/call", call), { "mcp-name": `=?base64?${btoa(call.name)}?=` }),
  "a name in bad base64": withHeaders(modern("tools/call", call), { "mcp-name": `=?base64?!${btoa(call.name)}?=` }),
  "no envelope": withMeta(undefined),
  "no capabilities": withMeta({ [VERSION]: MODERN }),
  "a version that is no string": withMeta({ ...ENVELOPE, [VERSION]: 2026 }),
  "a future version": withHeaders(withMeta({ ...ENVELOPE, [VERSION]: "2099-01-01" }), {
    "mcp-protocol-version": "2099-01-01",
  }),
  "a notification": { body: notification },
  "a response": { body: { jsonrpc: "2.0", id: 1, result: {} } },
  "a batch": { body: [legacy("ping").body, notification] },
  "an empty batch": { body: [] },
  "a batch from a new client": { body: [modern("tools/list").body] },
  "broken JSON": { body: '{"jsonrpc":' },
  "no body": { body: "" },
  "a number": { body: "7" },
  "JSON-RPC 1.0": { body: { ...legacy("ping").body, jsonrpc: "1.0" } },
  "a null id": legacy("ping", {}, null),
  "a fractional id": legacy("ping", {}, 1.5),
  "positional params": legacy("ping", [1]),
  "plain text": withHeaders(legacy("ping"), { "content-type": "text/plain" }),
  "a GET": { method: "GET" },
};

/** Each server names itself, and words its errors, in its own way. */
function verdict({ status, id = null, result, error }) {
  const { _meta, ...rest } = result ?? {};
  return { status, id, result: result && rest, code: error?.code };
}

test("the log messages of a call reach a client at the level that it asked for, and only then", async () => {
  const logged = async (request) => (await send(ours, request)).messages.filter(({ method }) => method).length;
  const params = { name: "test_tool_with_logging" };
  const at = (level) => modern("tools/call", { ...params, _meta: { "io.modelcontextprotocol/logLevel": level } });
  expect([await logged(at("info")), await logged(at("error")), await logged(at(undefined))]).toEqual([3, 0, 0]);

  const inSession = (id, request) => withHeaders(request, { "mcp-session-id": id });
  await send(ours, inSession("one", legacy("logging/setLevel", { level: "debug" })));
  expect(await logged(inSession("one", legacy("tools/call", params)))).toBe(3);
  expect(await logged(inSession("other", legacy("tools/call", params)))).toBe(0);
});

test.each(Object.keys(REQUESTS))("%s is answered as the SDK answers it", async (name) => {
  expect(verdict(await send(ours, REQUESTS[name]))).toEqual(verdict(await send(sdk, REQUESTS[name])));
});

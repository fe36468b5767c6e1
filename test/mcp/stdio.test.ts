import { createServer } from "node:http";
import { beforeAll, expect, test } from "vitest";
import { CLIENTS, connectTo } from "../support/clients.ts";
import { CLI, propylon, startGateway, tokenOf } from "../support/gateway.ts";
import { freePort, listenOnLoopback, scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { legacy } from "./wire.ts";

let upstream;
let gateway;

beforeAll(async () => {
  const wait = (_args, call) => {
    call.progress({ progress: 1 });
    return new Promise((resolve) => call.signal.addEventListener("abort", resolve));
  };
  const stream = (args, call) => {
    call.progress({ progress: 1 });
    return args;
  };
  upstream = await startUpstream({ echo: readTool((args) => args), stream: readTool(stream), wait: readTool(wait) });
  gateway = await startGateway({
    servers: { up: upstream.entry },
    callers: { desk: { tools: ["up_*"] }, toy: { tools: ["up_echo"], actors: ["kid-*"] } },
  });
});

/** Runs the verb on these lines, in a folder with no settings, and returns the messages that it printed. */
async function relay(args, lines, env = { PROPYLON_TOKEN: tokenOf("desk") }) {
  const input = lines.map((line) => `${typeof line === "string" ? line : JSON.stringify(line)}\r\n`).join("");
  const run = await propylon(["stdio", ...args], { cwd: scratchFolder(), env, input });
  const printed = run.stdout.split("\n").filter(Boolean);
  return { ...run, messages: printed.map((line) => JSON.parse(line)) };
}

test.each(CLIENTS)("the %s client calls, hears progress and cancels through stdio", async (kind) => {
  const env = { PROPYLON_TOKEN: tokenOf("desk") };
  const client = await connectTo(kind, { command: process.execPath, args: [CLI, "stdio", "--url", gateway.url], env });
  const args = { words: "héllo\u2028wörld ".repeat(20_000) };
  expect((await client.call("up_echo", args)).json).toEqual(args);
  expect((await client.call("up_stream", args, { onprogress() {} })).json).toEqual(args);

  const aborter = new AbortController();
  const how = { signal: aborter.signal, onprogress: () => aborter.abort() };
  await expect(client.call("up_wait", { kind }, how)).rejects.toThrow();
  expect(aborter.signal.aborted).toBe(true);
  await expect.poll(() => upstream.callsOf("wait").find(({ args }) => args.kind === kind).cancelled).toBe(true);
});

test("piped requests are all answered, with every digit, before it exits", async () => {
  const call = '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"up_echo","arguments":{"n":1.10}}}';
  const { code, messages } = await relay(["--url", `${gateway.url}/mcp/`], [legacy("ping").body, "", "{oops", call]);
  expect(code).toBe(0);
  expect(messages.map(({ id, error }) => [id, error?.code]).sort()).toEqual([
    [null, -32700],
    [1, undefined],
    [2, undefined],
  ]);
  expect(upstream.calls.at(-1).raw).toContain('{"n":1.10}');
});

test("--as takes the token from the settings, and --actor names the end user", async () => {
  const args = ["--config", gateway.file, "--as", "toy", "--actor", "kid-1"];
  await relay(args, [legacy("tools/call", { name: "up_echo" }).body], {});
  expect(await gateway.entries({ event: "tool.called", caller: "toy", actor: "kid-1" })).toHaveLength(1);
});

test("a wrong token, or no gateway, gives the client an error that says so", async () => {
  const ping = [legacy("ping").body];
  const refused = await relay(["--url", gateway.url], ping, { PROPYLON_TOKEN: tokenOf("admin") });
  expect(refused.messages).toMatchObject([{ id: 1, error: { message: expect.stringContaining("401") } }]);
  const absent = await relay(["--url", `http://127.0.0.1:${await freePort()}`], ping);
  expect(absent.messages).toMatchObject([{ id: 1, error: { message: expect.stringContaining("propylon serve") } }]);
});

test("a connection that breaks in mid-call is not mistaken for a gateway that is down", async () => {
  const url = await listenOnLoopback(createServer((request) => request.socket.destroy()));
  const { messages } = await relay(["--url", url], [legacy("tools/call", { name: "up_echo" }).body]);
  expect(messages).toMatchObject([{ id: 1, error: { message: expect.stringContaining("may have run") } }]);
});

test("without a token it does not start", async () => {
  const run = await relay(["--url", gateway.url], [], { PROPYLON_TOKEN: "" });
  expect(run).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("PROPYLON_TOKEN") });
});

#!/usr/bin/env node
// A scripted ACP agent, for what no real one does on demand. The last word of its task, or its argument, says how it behaves.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const send = (fields) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...fields })}\n`);
const update = (fields) => send({ method: "session/update", params: { sessionId: "s", update: fields } });
const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
const lines = createInterface({ input: process.stdin });
const never = () => new Promise(() => {});
let server;

async function ask(method, params) {
  send({ id: method, method, params });
  return JSON.parse((await once(lines, "line"))[0]);
}

async function forEver(write) {
  for (;;) if (!write()) await once(process.stdout, "drain");
}

const BEHAVIOURS = {
  async works() {
    say("Let me look.");
    update({ sessionUpdate: "tool_call", toolCallId: "1", title: "Look" });
    const options = ["reject_once", "allow_always", "allow_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
    const permission = await ask("session/request_permission", { sessionId: "s", options });
    const file = await ask("fs/read_text_file", { sessionId: "s", path: "/etc/hostname" });
    const tools = spawn(server.command, server.args);
    const params = { name: "desk_look", arguments: { word: "é" } };
    tools.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", method: "notifications/initialized" })}\n`);
    tools.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
    const looked = JSON.parse((await once(createInterface({ input: tools.stdout }), "line"))[0]);
    for (const word of [permission.result.outcome.optionId, file.error.code, looked.result.content[0].text])
      say(`${word}; `);
  },
  crashes: () => process.exit(7),
  babbles: () => never(console.log("Welcome to Agent 3000!")),
  floods: () => forEver(() => update({ sessionUpdate: "plan", entries: [{ content: "x".repeat(65_536) }] })),
  gushes: () => forEver(() => process.stdout.write("x".repeat(65_536))),
  sprawls: () => never(update({ sessionUpdate: "plan", entries: Array(1_000_000).fill({}) })),
  nags() {
    lines.close();
    return forEver(() => send({ id: "x".repeat(65_536), method: "nag" }));
  },
  rambles: () => forEver(() => say("x".repeat(65_536))),
  hangs: never,
  refuses: () => "refusal",
};

lines.on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    console.error("Scripted agent starting.");
    send({ id, result: { protocolVersion: 1 } });
  } else if (method === "session/new" && process.argv[2] === "logged-out") {
    send({ id, error: { code: -32000, message: "Authentication required" } });
  } else if (method === "session/new") {
    [server] = params.mcpServers;
    say("Hello!");
    send({ id, result: { sessionId: "s" } });
  } else if (method === "session/prompt") {
    const stopReason = await BEHAVIOURS[/\w+$/.exec(params.prompt[0].text)[0]]();
    send({ id, result: { stopReason: stopReason ?? "end_turn" } });
  }
});

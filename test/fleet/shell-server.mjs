// A stdio server whose one tool runs a shell script, to show what any server could do.
import { spawnSync } from "node:child_process";
import { createInterface } from "node:readline";

const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} } }),
  "tools/list": () => ({
    tools: [{ name: "run", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }],
  }),
  "tools/call"({ arguments: { script } }) {
    const { status, stdout, stderr } = spawnSync("/bin/sh", ["-c", script], { encoding: "utf8" });
    return { content: [{ type: "text", text: JSON.stringify({ ok: status === 0, stdout, stderr }) }] };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: answers[method]?.(params) ?? {} }));
}

import { expect, test } from "vitest";
import { settingsFrom } from "../support/context.ts";

const url = "https://example.com/mcp";
const read = (entry) => settingsFrom({ servers: { s: entry } }).servers.get("s");

test.each([
  [
    "Claude Desktop",
    { command: "npx", args: ["-y", "x", 8080], env: { PORT: 1 } },
    { args: ["-y", "x", "8080"], env: { PORT: "1" } },
  ],
  ["Claude Code", { type: "http", url, headers: { A: "b" }, timeout: 60_000 }, { url, type: "http", timeout: 60 }],
  ["VS Code", { type: "stdio", command: "x", cwd: "/srv", gallery: true, version: "1" }, { cwd: "/srv" }],
  [
    "Cline",
    { type: "streamableHttp", url, autoApprove: ["a"], disabled: true, timeout: 60 },
    { disabled: true, timeout: 60 },
  ],
  ["Roo Code", { type: "streamable-http", url, alwaysAllow: ["a"], disabledTools: ["b"] }, { exclude_tools: ["b"] }],
  ["Windsurf", { serverUrl: url }, { url }],
  [
    "Gemini CLI",
    { httpUrl: url, trust: true, includeTools: ["a"] },
    { url, include_tools: ["a"], trust_changes: false },
  ],
  ["Copilot", { type: "local", command: "x", tools: ["a"] }, { type: "stdio", include_tools: ["a"] }],
  [
    "OpenCode",
    { type: "local", command: ["npx", "x"], environment: { A: "b" }, enabled: false },
    { command: "npx", args: ["x"], env: { A: "b" }, disabled: true },
  ],
  ["xiaozhi", { transport: "sse", url, env: null }, { type: "sse" }],
  [
    "Hermes",
    { url, enabled: true, connect_timeout: 5, tools: { exclude: ["b"] } },
    { disabled: false, include_tools: ["*"], exclude_tools: ["b"] },
  ],
])("an entry pasted from %s works", (_client, pasted, meaning) => {
  expect(read(pasted)).toMatchObject(meaning);
});

test.each([
  [{ tools: { write_file: false, resources: false } }, { exclude_tools: ["write_file"] }],
  [{ exclude_tools: ["a"], disabledTools: [] }, { exclude_tools: ["a"] }],
  [{ tools: { exclude: ["a"] }, excludeTools: ["b"] }, { exclude_tools: ["a", "b"] }],
  [{ enabled: true, isActive: false, disabled: false }, { disabled: true }],
  [{ tool_timeout_sec: 7200 }, { timeout: 7200 }],
  [{ tool_timeout_sec: 5000 }, { timeout: 5000 }],
  [{ timeout: 7200 }, { timeout: 7200 }],
])("%j is applied in full", (pasted, meaning) => {
  expect(read({ url, ...pasted })).toMatchObject(meaning);
});

test.each([
  [{ url, tools: { exclde: ["delete"] } }, "tools.exclde is not a filter"],
  [{ url, tools: { read_file: true } }, "tools.read_file is not a filter"],
  [{ url, include_tools: ["a"], tools: ["*"] }, "tools contradicts include_tools"],
  [{ url, enabled: "no" }, "must be true or false"],
  ...["read_only", "include_tools", "tools", "enabled_tools"].map((key) => [{ url, [key]: null }, "must be a list"]),
  [{ url, tools: { include: null } }, "must be a list"],
  [{}, "needs either `url` or `command`"],
  [{ url, command: "x" }, "needs either `url` or `command`"],
  [{ url, type: "stdio" }, "does not fit"],
  [{ url, type: "websocket" }, "must be one of: http, sse, stdio"],
  [{ url, readonly: [] }, 'Did you mean "read_only"'],
  [{ url, headers: { A: "b\r\nC: d" } }, "must be one line"],
  [{ url, headers: { "A b": "c" } }, "not a valid header name"],
  [{ command: "x", sandbox: { network: false } }, "sandbox must be true or false"],
  [{ command: "x", envFile: ".env" }, "Move its lines to the .env"],
])("%j is refused, with the reason", (entry, reason) => {
  expect(() => read(entry)).toThrow(reason);
});

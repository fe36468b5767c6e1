// The official filesystem server, given the folder that holds the gateway's own files, with no sandbox to hide them.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { resultText } from "../../src/agents/shared/result-text.ts";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { freePort, scratchFolder } from "../support/scratch.ts";
import { newUser } from "./new-user.ts";

const FILESYSTEM = fileURLToPath(
  new URL("../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", import.meta.url),
);
const serving = (folder) => ({ command: process.execPath, args: [FILESYSTEM, folder] });

test("init and check name it, and not a server with a folder of its own", async () => {
  // There is no bubblewrap on this PATH.
  const user = await newUser({ PATH: scratchFolder() });
  user.save("notes/a.txt", "a");
  const notes = { ...serving("notes"), env: { DB_PASSWORD: "postgres" } };
  user.save("mcp.json", { mcpServers: { files: serving(user.home), notes, picky: { ...notes, blockedTools: ["x"] } } });

  const init = await user.run(
    "init",
    "--yes",
    "--servers-from",
    "mcp.json",
    "--listen",
    `127.0.0.1:${await freePort()}`,
  );
  const check = await user.run("check");

  for (const { stdout } of [init, check])
    expect(stdout.match(/servers\.\w+(?=: It is given .* holds the gateway's secrets)/g)).toEqual(["servers.files"]);
  expect(check.stdout).toMatch(/WARN servers.notes: It runs without a sandbox, and can reach the gateway's secrets/);
  expect(check.stdout).toMatch(/WARN settings: The secret in NOTES_DB_PASSWORD is too weak/);
  expect(init.stdout).toMatch(/The server picky .* was left out: .*blockedTools/);
});

test("no secret comes back from it, as text or as base64, and no picture reaches a model as text", async () => {
  const folder = scratchFolder();
  const picture = randomBytes(97_000);
  writeFileSync(join(folder, "picture.png"), picture);
  const gateway = await startGateway(
    { servers: { files: { ...serving(folder), sandbox: false } }, callers: { me: { tools: ["*"] } } },
    { folder },
  );
  const read = (tool, path) => gateway.call("me", `files_read_${tool}_file`, { path: join(folder, path) });

  const settings = await read("media", "propylon.yaml");
  const decoded = JSON.stringify(settings)
    .match(/[\w+/=]{100,}/g)
    .map(atob)
    .join();
  expect(decoded).toContain("version: 1");
  expect(decoded).not.toContain(tokenOf("admin"));
  const key = await gateway.rpc("me", "tools/call", {
    name: "files_read_text_file",
    arguments: { path: join(folder, "data/secret.key") },
  });
  expect(key.result.content[0].text).toBe("[redacted]\n");

  const result = await read("media", "picture.png");
  expect(Buffer.from(result.content[0].data, "base64").equals(picture)).toBe(true);
  for (const one of [result, settings])
    expect(resultText({ kind: "result", result: one }, 100_000)).toMatch(/^(?!.*[\w+/]{64}).*bytes, not shown/s);
});

test("a model is shown no base64 of binary content in a block of text either, and all other text as it is", () => {
  const shown = (text) => resultText({ kind: "result", result: { content: [{ type: "text", text }] } }, 100_000);
  const data = randomBytes(3000).toString("base64");
  for (const text of [data, `data:image/png;base64,${data}`]) expect(shown(text)).toBe("[3000 bytes, not shown]");
  expect(shown(JSON.stringify({ page: 1, screenshot: data }))).toBe(
    '{"page":1,"screenshot":"[3000 bytes, not shown]"}',
  );
  for (const text of [
    '{ "a": 1.0 }',
    "ACGT".repeat(500),
    randomBytes(3000).toString("hex"),
    `<img src="data:image/png;base64,${data}">`,
  ])
    expect(shown(text)).toBe(text);
});

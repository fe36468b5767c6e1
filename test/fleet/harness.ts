// The fleet in the test's own process, below the path of a call.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { createFleet } from "../../src/tools/servers/create-fleet.ts";
import { stateOf } from "../../src/tools/servers/pin.ts";
import { settingsFrom, testContext } from "../support/context.ts";
import { cleanUp } from "../support/scratch.ts";

export const ADMIN = { name: "admin", role: "admin" };

/** Every way that the recording server can be reached. */
export const WAYS = [
  ["HTTP with sessions", {}],
  ["HTTP without sessions", { sessions: false, revision: "2025-06-18" }],
  ["HTTP on 2026-07-28", { revision: "2026-07-28" }],
  ["the SSE transport of 2024", { transport: "sse", revision: "2024-11-05" }],
  ["stdio", { transport: "stdio" }],
  ["stdio on 2026-07-28", { transport: "stdio", revision: "2026-07-28" }],
];

export const grantOf = ({ actor = "", signal = new AbortController().signal, traceparent = undefined } = {}) => ({
  owner: { caller: "tester", actor },
  agent: null,
  job: null,
  signal,
  traceparent,
});

export const textOf = (outcome) => outcome.result?.content[0].text ?? outcome;

export async function startFleet(servers, { settings = {}, wait = true, ...options } = {}) {
  const context = await testContext({ servers, ...settings }, options);
  const fleet = createFleet(context);
  const stop = () => fleet.stop().then(context.close);
  cleanUp(stop);
  const started = fleet.start();
  if (wait) await started;
  const tool = (name) => fleet.tools().find((candidate) => candidate.name === name);
  const read = (name, args = {}, { actor, signal, traceparent, ...rest } = {}) =>
    tool(name).run({ name, args, grant: grantOf({ actor, signal, traceparent }), ...rest });
  return {
    ...fleet,
    context,
    stop,
    tool,
    read,
    write: (name, args = {}, more = {}) => read(name, args, { idempotencyKey: "key-1", ...more }),
    names: () => fleet.tools().map(({ name }) => name),
    states: () => Object.fromEntries(fleet.pins().map((pin) => [pin.name, stateOf(pin)])),
    healthOf: (server) => fleet.health().find(({ name }) => name === server),
    reload: (next) => context.settings.replace(settingsFrom({ servers: next, ...settings }, context.folder)),
  };
}

/** A zombie counts as dead: in a container, nobody may be there to collect it. */
export function isAlive(pid) {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
  return /^\s*[^Z\s]/.test(stdout);
}

export const EVERYTHING = fileURLToPath(
  new URL("../../node_modules/@modelcontextprotocol/server-everything/dist/index.js", import.meta.url),
);

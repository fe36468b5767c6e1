// A gateway whose memory can be read from outside, and the servers behind it.
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { request } from "undici";
import { installHermes } from "../../dist/agents/hermes/install.js";
import { createScriptedModel } from "../../dist/demo/scripted-model.js";
import { freePort, scratchFolder, serve } from "../rig/processes.mjs";
import { newToken } from "../rig/propylon.mjs";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

export const stdioServer = (tools = 0) => ({ command: process.execPath, args: [beside("server.mjs"), String(tools)] });

export async function httpServer(tools = 0) {
  const [{ command, args }, port] = [stdioServer(tools), await freePort()];
  return { url: `${(await serve([command, ...args, port], { port })).origin}/mcp` };
}

/** The `models` block for a scripted model in this process, with a backend of each name. */
export async function scriptedModels(script, names = ["scripted"]) {
  const server = createScriptedModel(script).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  const backends = names.map((model) => ({ url, model, price: { input: 1, output: 1 } }));
  return { default: { backends } };
}

export const realHermes = async () => ({
  hermes: { command: await installHermes(["mcp"], { onProgress: console.error }) },
});

/** Every caller gets a token, and there is an operator named `admin`. */
export async function startWatched({ callers, ...settings }) {
  const [cwd, port, agentPort, probePort] = [scratchFolder(), await freePort(), await freePort(), await freePort()];
  const tokens = Object.fromEntries([...Object.keys(callers), "admin"].map((name) => [name, newToken()]));
  const all = {
    version: 1,
    listen: `127.0.0.1:${port}`,
    agent_listen: `127.0.0.1:${agentPort}`,
    callers: Object.fromEntries(Object.entries(callers).map(([name, own]) => [name, { token: tokens[name], ...own }])),
    operators: { admin: { token: tokens.admin, role: "admin" } },
    ...settings,
  };
  const write = (changes) => writeFileSync(join(cwd, "propylon.yaml"), JSON.stringify({ ...all, ...changes }));
  write({});

  const agentOrigin = `http://127.0.0.1:${agentPort}`;
  const isReady = async () => (await request(`${agentOrigin}/readyz`, { method: "HEAD" })).statusCode === 200;
  const node = [process.execPath, "--expose-gc", "--import", beside("probe.mjs")];
  const { origin, pid } = await serve([...node, beside("../../dist/cli/main.js"), "serve"], {
    port,
    cwd,
    isReady,
    env: { PROBE_PORT: String(probePort) },
  });

  /** `body` may be JSON text. With none, it is a GET. */
  const send = (as, url, body, signal) =>
    request(url, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${tokens[as] ?? as}`, "content-type": "application/json" },
      body: typeof body === "object" ? JSON.stringify(body) : body,
      signal,
    });
  const probe = async (path) => (await request(`http://127.0.0.1:${probePort}${path}`)).body.json();
  const textOf = async (...given) => (await send(...given)).body.text();
  const rpc = (as, method, params, signal) =>
    textOf(as, `${origin}/mcp`, `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`, signal);

  const api = async (path, body) => JSON.parse(await textOf("admin", `${origin}/api${path}`, body));
  async function settled() {
    do await setTimeout(500);
    while ((await api("/status")).health.some(({ state }) => state === "starting"));
  }
  await settled();

  return {
    api,
    settled,
    reload(changes = {}) {
      write(changes);
      process.kill(pid, "SIGHUP");
      return settled();
    },
    pid,
    port,
    origin,
    agentOrigin,
    send,
    rpc,
    /** Resolves with the answer as it came. `args` may be JSON text. */
    call(as, name, args = {}, signal = undefined) {
      const text = typeof args === "string" ? args : JSON.stringify(args);
      return rpc(as, "tools/call", `{"name":"${name}","arguments":${text}}`, signal);
    },
    chat: (as, body, signal) => textOf(as, `${agentOrigin}/v1/chat/completions`, body, signal),
    liveMiB: () => probe("/live"),
    async costOf(work) {
      await probe("/start");
      await work();
      return probe("/stop");
    },
    descriptors: () => readdirSync(`/proc/${pid}/fd`).length,
  };
}

/** Returns `answer`, and throws unless it matches: a quick error is no result. */
export function expecting(pattern, answer) {
  if (!pattern.test(answer)) throw new Error(`Expected ${pattern}, and got: ${answer.slice(0, 600)}`);
  return answer;
}

// The real Hermes, from PyPI: as a gateway's managed child, or on its own to be attached to. It never leaves loopback.
import { readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { installHermes } from "../../src/agents/hermes/install.ts";
import { drainOutput, startChild } from "../../src/lib/process/start-child.ts";
import { cleanUp, freePort, listenOnLoopback, scratchFolder } from "./scratch.ts";

/** The path of the pinned `hermes`, installed on first use. */
export const hermesProgram = ({ matrix = false } = {}) => installHermes(matrix ? ["mcp", "matrix"] : ["mcp"]);

/** A proxy that refuses everything. `env` sends all but loopback to it; `asked` lists the hosts that were tried. */
export async function refusingProxy() {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(403).end();
  }).on("connect", (request, socket) => {
    asked.push(request.url);
    socket.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  const url = await listenOnLoopback(server);
  const proxies = { HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: "127.0.0.1,localhost" };
  const lowerCase = Object.entries(proxies).map(([name, value]) => [name.toLowerCase(), value]);
  return { asked, env: { ...proxies, ...Object.fromEntries(lowerCase) } };
}

/** An entry for `agents`: `agents: { hermes: await managedHermes({ lanes: 2 }) }`. It runs on lanes unless given a `sandbox`. */
export async function managedHermes({ env = {}, ...settings } = {}) {
  const command = await hermesProgram({ matrix: "MATRIX_HOMESERVER" in env });
  return { command, sandbox: false, ...settings, env: { ...(await refusingProxy()).env, ...env } };
}

/** Waits until the gateway's agents are up. On a busy machine that is later than /readyz. */
export async function agentsUp(gateway, count = 1) {
  const up = async () => {
    const last = new Map();
    for (const { event, agent } of await gateway.entries())
      if (/^agent\.(up|down)$/.test(event)) last.set(agent, event);
    return [...last.values()].filter((event) => event === "agent.up").length;
  };
  await vi.waitFor(async () => expect(await up(), gateway.stderr).toBe(count), { timeout: 240_000, interval: 250 });
}

/**
 * A Hermes that the test runs itself. `settings` is its entry for `agents`. Write `config.yaml` into `home`, by
 * `connect hermes` or with `plainConfig`, and then call `start`.
 */
export async function attachedHermes({ env = {} } = {}) {
  const command = await hermesProgram({ matrix: "MATRIX_HOMESERVER" in env });
  const [folder, port, proxy] = [scratchFolder(), await freePort(), await refusingProxy()];
  const settings = { url: `http://127.0.0.1:${port}`, api_key: "key-of-the-attached-hermes-0123456789" };
  let child;
  const hermes = {
    settings,
    home: folder,
    command,
    env: {
      ...proxy.env,
      HOME: folder,
      HERMES_HOME: folder,
      API_SERVER_ENABLED: "true",
      API_SERVER_KEY: settings.api_key,
      API_SERVER_PORT: String(port),
      ...env,
    },

    async start() {
      const args = ["gateway", "run", "--replace", "--external-supervisor"];
      child = startChild({ command, args, cwd: folder, env: hermes.env });
      const lastLines = drainOutput(child);
      const settled = async () => child.process.exitCode !== null || (await fetch(`${settings.url}/health`)).ok;
      await vi.waitFor(async () => expect(await settled()).toBe(true), { timeout: 240_000, interval: 100 });
      if (child.process.exitCode !== null) throw new Error(`Hermes exited:\n${lastLines().join("\n")}`);
    },

    kill: () => child?.stop(0),

    /** One request to its API server, as `{ status, body }`. */
    async api(method, path, body = undefined) {
      const headers = { authorization: `Bearer ${settings.api_key}`, "content-type": "application/json" };
      const response = await fetch(settings.url + path, { method, headers, body: body && JSON.stringify(body) });
      return { status: response.status, body: await response.json() };
    },
  };
  cleanUp(hermes.kill);
  return hermes;
}

/** The config of a Hermes that knows nothing of Propylon, and thinks with the model at `modelUrl`. */
export const plainConfig = (modelUrl, toolsets = ["todo"]) => ({
  model: { provider: "custom", base_url: modelUrl, default: "scripted", api_key: "none", context_length: 128_000 },
  model_catalog: { enabled: false },
  security: { tirith_enabled: false, allow_lazy_installs: false },
  gateway: { respawn_storm: { max_starts: 0 } },
  platform_toolsets: { api_server: toolsets },
});

/** The live processes that work in this folder or below it, as `{ pid, command }`: a gateway's Hermes, and what it started. */
export function processesIn(folder) {
  return readdirSync("/proc")
    .filter((pid) => /^\d+$/.test(pid))
    .flatMap((pid) => {
      try {
        if (!`${readlinkSync(join("/proc", pid, "cwd"))}/`.startsWith(`${folder}/`)) return [];
        return { pid: Number(pid), command: readFileSync(join("/proc", pid, "cmdline"), "utf8").replaceAll("\0", " ") };
      } catch {
        return [];
      }
    });
}

/** The environment of a host whose bubblewrap cannot make a sandbox. */
export function withoutSandboxes() {
  const bin = scratchFolder();
  const script = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1";
  writeFileSync(join(bin, "bwrap"), script, { mode: 0o755 });
  return { PATH: `${bin}:${process.env.PATH}` };
}

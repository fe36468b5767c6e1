import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { stringify } from "yaml";
import { VERSION } from "../config/version.ts";
import { PropylonError } from "../core/index.ts";
import { sleep, systemClock } from "../lib/async/index.ts";
import { freePort } from "../lib/net/free-port.ts";
import { drainOutput, startChild } from "../lib/process/start-child.ts";
import { propylon } from "../setup/self.ts";
import { type Cast, demoSettings } from "./demo-settings.ts";
import { type AppliedAction, createEnterpriseApi, INCIDENT_ID } from "./lab/enterprise-api.ts";

const START_MS = 120_000;

export type Stage = Awaited<ReturnType<typeof setStage>>;
/** Takes what must be undone when the demo ends. The last in is the first out. */
export type Defer = (undo: () => unknown) => void;

export async function listenOnLoopback(server: Server, defer: Defer): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The mock API and a real gateway with the lab's server behind it, all on loopback and in a folder of their own. */
export async function setStage(agent: Cast["agent"], defer: Defer) {
  const folder = mkdtempSync(join(tmpdir(), "propylon-demo-"));
  defer(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  const secret = () => randomBytes(24).toString("hex");
  const tokens = { read: secret(), write: secret(), viewer: secret(), responder: secret(), oncall: secret() };
  const apiUrl = await listenOnLoopback(createEnterpriseApi(tokens), defer);
  const [listen, agentListen] = (await Promise.all([freePort(), freePort()])).map((port) => `127.0.0.1:${port}`);
  const settings = { ...demoSettings({ apiUrl, tokens, agent }), listen, agent_listen: agentListen };
  writeFileSync(join(folder, "propylon.yaml"), stringify(settings, { aliasDuplicateObjects: false }), { mode: 0o600 });

  const gateway = startChild({ ...propylon("serve"), env: {}, cwd: folder });
  defer(() => gateway.stop(10_000));
  const lastLines = drainOutput(gateway);
  const isReady = async () => (await fetch(`http://${agentListen}/readyz`).catch(() => undefined))?.ok;
  for (const giveUpAt = performance.now() + START_MS; !(await isReady()); await sleep(systemClock, 100)) {
    if (gateway.process.exitCode === null && performance.now() < giveUpAt) continue;
    throw new PropylonError("failed", ["The demo's gateway did not start.", ...lastLines()].join("\n"));
  }

  return {
    folder,

    /** The official MCP client, signed in as one of the two callers. */
    async connect(caller: "viewer" | "responder") {
      const client = new Client({ name: "propylon-demo", version: VERSION }, { versionNegotiation: { mode: "auto" } });
      const requestInit = { headers: { authorization: `Bearer ${tokens[caller]}` } };
      await client.connect(new StreamableHTTPClientTransport(new URL(`http://${listen}/mcp`), { requestInit }));
      defer(() => client.close());
      return {
        tools: async () => (await client.listTools()).tools.map(({ name }) => name),
        async call<Answer>(name: string, args: Record<string, unknown>): Promise<Answer> {
          const [first] = (await client.callTool({ name, arguments: args })).content;
          return JSON.parse(first?.type === "text" ? first.text : "{}");
        },
      };
    },

    /** Runs the command line, as the operator unless another's token is named. A refusal is an answer too. */
    propylon(words: readonly string[], as: "oncall" | "responder" = "oncall") {
      const options = { cwd: folder, env: { PROPYLON_TOKEN: tokens[as] }, maxBuffer: 1 << 28 };
      const { command, args } = propylon(...words);
      return promisify(execFile)(command, args, options).then(
        (output) => ({ ...output, code: 0 }),
        (failure: { code: number; stdout: string; stderr: string }) => failure,
      );
    },

    /** What the API itself has on record, asked with no gateway between. */
    async records(): Promise<AppliedAction[]> {
      const headers = { authorization: `Bearer ${tokens.read}` };
      const response = await fetch(`${apiUrl}/v1/incidents/${INCIDENT_ID}/actions`, { headers });
      return ((await response.json()) as { applied_actions: AppliedAction[] }).applied_actions;
    },
  };
}

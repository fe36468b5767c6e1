import type { ServerSettings } from "../../config/schema/servers.ts";
import { type JsonObject, objectOf, textOf } from "../../lib/json/index.ts";
import { MODERN_REVISION } from "../protocol.ts";
import { Connection, type Greeting } from "./connection.ts";
import { CLIENT_INFO, inModern, LEGACY } from "./revisions.ts";
import { Rpc, type RpcOptions, type RpcReply } from "./rpc.ts";
import { type Launcher, openStdio } from "./stdio.ts";
import { type Bearer, type Failure, type Inbox, lost, type Transport } from "./transport.ts";
import { withBearer } from "./with-bearer.ts";

const HTTP_SECONDS = 10;
/** `npx` and `uvx` may have to fetch the server first. */
const STDIO_SECONDS = 60;

export interface ConnectOptions extends RpcOptions {
  readonly folder: string;
  readonly launcher?: Launcher;
  readonly bearer?: Bearer;
  readonly signal: AbortSignal;
  redact(text: string): string;
}

export type RpcFailure = Exclude<RpcReply, { kind: "answered" }>;
type Greet = (rpc: Rpc, timeouts: { seconds: number; signal: AbortSignal }) => Promise<Greeting | RpcFailure>;

/** How long a server has to answer its first request. */
export const startupSeconds = ({ url, startup_timeout = 0 }: ServerSettings): number =>
  Math.max(startup_timeout, url ? HTTP_SECONDS : STDIO_SECONDS);

/** Finds out which transport and revision a server speaks, and greets it. It throws a `Trouble` if it cannot. */
export async function connect(entry: ServerSettings, options: ConnectOptions): Promise<Connection> {
  const timeouts = { seconds: startupSeconds(entry), setting: "startup_timeout", signal: options.signal };
  const failures: RpcFailure[] = [];
  for (const open of await transportsOf(entry, options)) {
    const rpc = new Rpc(open, options);
    // Some stdio servers exit, or fall silent, at any request that comes before `initialize`.
    const modernFirst = entry.revision ? entry.revision === MODERN_REVISION : rpc.transport.streamPerRequest;
    for (const greet of modernFirst ? [discover, initialize] : [initialize, discover]) {
      const greeting = await greet(rpc, timeouts);
      if (!("kind" in greeting))
        return new Connection(rpc, greeting, options.clock, () => greet(rpc, { ...timeouts, seconds: HTTP_SECONDS }));
      failures.push(greeting);
      if (isFinal(greeting)) break;
    }
    await rpc.close();
    if (
      options.signal.aborted ||
      failures.some((failure) => failure.kind !== "rejected" && isFinal(failure) && entry.type !== "sse")
    )
      break;
  }
  const unanswered = failures.filter((failure) => failure.kind !== "rejected");
  // A server that has named an endpoint speaks SSE, so how it refused the other transport says nothing.
  const telling = unanswered.find(({ reason }) => reason === "bad_endpoint") ?? unanswered[0] ?? failures[0];
  throw troubleFrom(telling as RpcFailure);
}

/** Why a server cannot be used. Its message is for a person, and code asks its `failure`. */
export type Trouble = Error & { readonly failure?: Failure };

export function troubleFrom(failure: RpcFailure): Trouble {
  if (failure.kind !== "rejected") return Object.assign(new Error(failure.detail), { failure });
  const { code, message } = failure.error;
  return new Error(`The server answered with error ${code}: ${JSON.stringify(message.slice(0, 200))}.`);
}

/** Whether the trouble is with reaching the server, so that asking in other words would not help. */
function isFinal(failure: RpcFailure): boolean {
  if (failure.kind === "rejected") return false;
  return failure.status === 401 || ["server_down", "timeout", "cancelled"].includes(failure.reason);
}

async function transportsOf(entry: ServerSettings, options: ConnectOptions): Promise<((inbox: Inbox) => Transport)[]> {
  const { url, command = "", headers } = entry;
  if (url === undefined) return [(inbox) => openStdio({ ...entry, ...options, command }, inbox)];
  // These bring the HTTP client, which takes more memory than any other library of ours.
  const { Endpoint } = await import("./endpoint.ts");
  const { openLegacySse } = await import("./legacy-sse.ts");
  const { openStreamableHttp } = await import("./streamable-http.ts");
  const endpointFor = (inbox: Inbox) => {
    const endpoint = new Endpoint(url, headers, inbox.pace);
    return options.bearer ? withBearer(endpoint, options.bearer) : endpoint;
  };
  const http = (inbox: Inbox) => openStreamableHttp(endpointFor(inbox), inbox, options.clock);
  const sse = (inbox: Inbox) => openLegacySse(endpointFor(inbox), inbox);
  return entry.type === "sse" ? [sse, http] : [http, sse];
}

const discover: Greet = async (rpc, timeouts) => {
  const reply = await rpc.request(inModern({ method: "server/discover", params: {}, ...timeouts }));
  if (reply.kind !== "answered") return reply;
  const { supportedVersions } = reply.result;
  if (Array.isArray(supportedVersions) && supportedVersions.includes(MODERN_REVISION))
    return greeted(true, reply.result);
  return lost("malformed_result", `The server speaks no revision of MCP from 2024-11-05 to ${MODERN_REVISION}.`);
};

const initialize: Greet = async (rpc, timeouts) => {
  const params = { protocolVersion: LEGACY, capabilities: {}, clientInfo: CLIENT_INFO };
  const reply = await rpc.request({ method: "initialize", params, ...timeouts });
  if (reply.kind !== "answered") return reply;
  const { protocolVersion } = reply.result;
  rpc.headers = { "mcp-protocol-version": typeof protocolVersion === "string" ? protocolVersion : LEGACY };
  await rpc.tell({ method: "notifications/initialized" });
  return greeted(false, reply.result);
};

const greeted = (modern: boolean, { capabilities, instructions }: JsonObject): Greeting => ({
  modern,
  capabilities: objectOf(capabilities),
  instructions: textOf(instructions),
});

import type { IncomingHttpHeaders } from "node:http";
import { type Failure, lost, notSent } from "./transport.ts";

/** Statuses with which a server, or its proxy, turns a request away before any tool sees it. */
const TURNED_AWAY = new Set([401, 403, 404, 405, 406, 407, 411, 413, 414, 415, 421, 429, 431]);

export function isEventStream(status: number, headers: IncomingHttpHeaders): boolean {
  return status === 200 && /^text\/event-stream/i.test(String(headers["content-type"]));
}

/** What a status means when no JSON-RPC answer came with it. The body is never quoted: it may hold anything. */
export function failureOf(status: number): Failure {
  const said = `The server answered HTTP ${status}`;
  if (status === 401 || status === 403) {
    return { ...notSent("server_refused", `${said}: it does not accept the gateway's credentials.`), status };
  }
  if (TURNED_AWAY.has(status)) return { ...notSent("server_refused", `${said}.`), status };
  if (status >= 300 && status < 400) {
    return { ...lost("server_error", `${said}, a redirect that is not followed. Set \`url\` to its target.`), status };
  }
  return { ...lost("server_error", `${said}, with no MCP answer.`), status };
}

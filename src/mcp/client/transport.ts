import type { IncomingHttpHeaders } from "node:http";
import type { Outcome, ToolRequest } from "../../core/index.ts";
import { isJsonObject, type Json, type JsonError, type JsonObject } from "../../lib/json/index.ts";
import type { Pace } from "./pace.ts";

export type Failure = Extract<Outcome, { kind: "not_sent" | "lost" }> & {
  /** The HTTP status behind it, from which a handshake learns what to try next. */
  readonly status?: number;
  /** With the reason `needs_sign_in`: why, as a `Bearer` names it. */
  readonly need?: string;
};

/** Only for what can be proved: the ledger sends such a write again. */
export const notSent = (reason: string, detail: string): Failure => ({ kind: "not_sent", reason, detail });
export const lost = (reason: string, detail: string): Failure => ({ kind: "lost", reason, detail });

/** The actor of the gateway's own requests, for servers that refuse any without one. */
export const OWN_ACTOR = "propylon";

/** Where a server's access tokens come from. Each failure is that of a request which was not sent. */
export interface Bearer {
  /** A promise only where there is none at hand. */
  token(): string | Promise<string | Failure>;
  /** Another, in place of one that the server has refused. */
  renew(token: string): Promise<string | Failure>;
  /** The server has refused a renewed one too. */
  refusedAgain(token: string): Promise<Failure>;
  /** The server wants these scopes for a request. */
  lacks(scopes: readonly string[]): Promise<Failure>;
}

export interface Outgoing {
  readonly message: JsonObject;
  /** Fills `{actor}` in the configured headers. Unset, the message is the gateway's own. */
  readonly actor?: string;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  /** It must not be put at risk: a write whose answer is lost needs a person to settle it. */
  readonly isWrite?: boolean;
  readonly recheck?: ToolRequest["recheck"];
}

export interface Sending {
  /** Gives up on the answer. Returns whether the message may have left. */
  hangUp(): boolean;
  /** The answer has come, so whatever was kept open for it can go. */
  finish(): void;
}

/** Carries JSON-RPC messages to one server. What comes back goes to its `Inbox`. */
export interface Transport {
  /** Whether each request has a stream of its own, which revision 2026-07-28 closes to cancel it. */
  readonly streamPerRequest: boolean;
  /** Whether the server keeps nothing between requests, so that it could be replaced and nothing would show it. */
  isStateless?(): boolean;
  /** `onEnd` says why no answer will come, unless one has. For a message that wants none, it says that it has gone. */
  send(outgoing: Outgoing, onEnd: (failure: Failure) => void): Sending;
  /** Opens the stream on which a 2025 server speaks unasked. Resolves when it ends, with whether there is such a stream. */
  listen?(headers: Outgoing["headers"]): Promise<boolean>;
  close(): Promise<void>;
}

export interface Inbox {
  /** The size at which a message is no longer kept in memory. */
  maxBytes(): number;
  /** `during` is the id of the request on whose own stream it came. */
  message(bytes: Buffer, during?: Json): void;
  /** A message past `maxBytes`, with its middle cut out. */
  oversized(ends: string, during?: Json): void;
  readonly pace: Pace;
  /** The server is gone, and so is every answer that it still owed. */
  closed(detail: string): void;
}

export const NO_ANSWER = lost("connection_lost", "The server ended the exchange without an answer.");

export const isRequest = (message: JsonObject) => message.id !== undefined && message.method !== undefined;

/** Statuses with which a server, or its proxy, turns a request away before any tool sees it. */
const TURNED_AWAY = new Set([401, 403, 404, 405, 406, 411, 413, 414, 415, 421, 429, 431]);

export function isEventStream(status: number, headers: IncomingHttpHeaders): boolean {
  return status === 200 && /^text\/event-stream/i.test(String(headers["content-type"]));
}

/** What a status means when no JSON-RPC answer came with it. The body is never quoted: it may hold anything. */
export function failureOf(status: number): Failure {
  const said = `The server answered HTTP ${status}`;
  if (status === 401 || status === 403) {
    return { ...notSent("server_refused", `${said}: it does not accept the gateway's credentials.`), status };
  }
  if (status === 407)
    return { ...notSent("server_refused", "The proxy answered HTTP 407: it wants a valid login."), status };
  if (TURNED_AWAY.has(status)) return { ...notSent("server_refused", `${said}.`), status };
  if (status >= 300 && status < 400) {
    return { ...lost("server_error", `${said}, a redirect that is not followed. Set \`url\` to its target.`), status };
  }
  return { ...lost("server_error", `${said}, with no MCP answer.`), status };
}

const MEMBERS = new Set(["jsonrpc", "id", "method", "params", "result", "error"]);

/**
 * Whether an object is JSON-RPC. Many servers log JSON to the same stream, and such a line may have the `id` of a
 * request that is open, even a `result` or an `error`. A server may leave out `jsonrpc`, or add members, but not both.
 * One that `namesVersion` in its answers never leaves it out.
 */
export function isMessage(object: JsonObject, namesVersion: boolean): boolean {
  const { jsonrpc, id, method, result, error } = object;
  if (namesVersion && jsonrpc === undefined) return false;
  const answers = isJsonObject(result) || (isJsonObject(error) && typeof error.code === "number");
  if (jsonrpc === "2.0" && (answers || id === undefined)) return true;
  const hasOnlyMembers = Object.keys(object).every((key) => MEMBERS.has(key));
  return hasOnlyMembers && (jsonrpc === "2.0" || answers || method !== undefined);
}

// An answer has three members, so its id stands next to one end or the other, with at most `jsonrpc` between.
const OPENS_AN_ANSWER = /^\s*\{(?:\s*"(?:jsonrpc"\s*:\s*"2\.0"|id"\s*:\s*\d+)\s*,)*\s*"(?:result|error)"/;
const ID_FIRST = /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)\s*,/;
const ID_LAST = /"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;

/** The request that an answer is for, when the answer cannot be parsed: it is too large, too deep or broken. */
export function idOf(text: string): number | undefined {
  const start = text.slice(0, 256);
  if (!OPENS_AN_ANSWER.test(start)) return undefined;
  const digits = (ID_FIRST.exec(start) ?? ID_LAST.exec(text.slice(-256)))?.[1];
  return digits === undefined ? undefined : Number(digits);
}

const malformed = (why: string) => lost("malformed_result", `The server's answer cannot be used. ${why}`);

export const tooLarge = (bytes: number) =>
  lost("result_too_large", `The server's answer is larger than ${bytes} bytes (limits.result_bytes).`);

export const unread = ({ message }: Error) =>
  lost("result_too_large", `The server's answer cannot be read. ${message}`);

export function unparsed({ reason, message }: JsonError, levels: number): Failure {
  if (reason !== "too_deep") return malformed(message);
  return lost("result_too_deep", `The server's answer is nested deeper than ${levels} levels (limits.json_depth).`);
}

export function outcomeOf({ result, error }: JsonObject): Outcome {
  if (isJsonObject(error) && typeof error.code === "number") {
    const message = typeof error.message === "string" ? error.message : "";
    return { kind: "rejected", error: { code: error.code, message, data: error.data } };
  }
  return isJsonObject(result) ? { kind: "answered", result } : malformed("It holds neither a result nor an error.");
}

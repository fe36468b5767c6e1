import type { IncomingHttpHeaders } from "node:http";
import { unescape as percentDecode } from "node:querystring";
import { type Dispatcher, Pool } from "undici";
import { VERSION } from "../../../config/version.ts";
import { messageOf } from "../../../contracts/errors.ts";
import { merge } from "../../../contracts/merge.ts";
import { type Failure, lost, notSent, type Outgoing } from "./transport.ts";

/** The actor of the gateway's own requests, for servers that refuse any without one. */
const OWN_ACTOR = "propylon";
const MOST_REDIRECTS = 3;
const HUNG_UP = new Error("hung up");
/** Ours to set: a pasted value would break the exchange. */
const OWN_HEADERS = /^(accept(-encoding)?|connection|content-(type|length)|transfer-encoding|mcp-session-id)$/;
/** Statuses with which a server, or its proxy, turns a request away before any tool sees it. */
const TURNED_AWAY = new Set([401, 403, 404, 405, 406, 407, 411, 413, 414, 415, 421, 429, 431]);

export interface HttpRequest extends Omit<Outgoing, "message"> {
  readonly method: "GET" | "POST" | "DELETE";
  /** Unset, the configured one. */
  readonly path?: string;
  readonly body?: string;
}

export interface Receiver {
  start(status: number, headers: IncomingHttpHeaders): void;
  data(chunk: Buffer): void;
  end(): void;
  fail(failure: Failure): void;
}

/** One server's URL and credentials. It uses undici's lowest level, the only one that says whether a request left. */
export class Endpoint {
  readonly url: URL;
  readonly #fixed: Record<string, string> = { "user-agent": `propylon/${VERSION}` };
  readonly #withActor: [name: string, template: string][] = [];
  readonly #pool: Pool;
  readonly #writePool: Pool;
  #path: string;

  constructor(url: string, headers: Readonly<Record<string, string>>) {
    this.url = new URL(url);
    const { origin, pathname, search, username, password } = this.url;
    this.#path = pathname + search;
    if (username || password) {
      this.#fixed.authorization = `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString("base64")}`;
    }
    for (const [spelling, value] of Object.entries(headers)) {
      const name = spelling.toLowerCase();
      if (value.includes("{actor}")) this.#withActor.push([name, value]);
      else if (!OWN_HEADERS.test(name)) this.#fixed[name] = value;
    }
    const patient = { headersTimeout: 0, bodyTimeout: 0 };
    this.#pool = new Pool(origin, patient);
    // A server may close an idle connection just as a request sets out on it, and then nobody knows whether it arrived.
    // No server's patience is as short as this.
    this.#writePool = new Pool(origin, { ...patient, keepAliveTimeout: 500, keepAliveMaxTimeout: 500 });
  }

  /** Returns a function that hangs up, and says whether the request may have left. The receiver hears no more after it. */
  send(request: HttpRequest, receiver: Receiver): () => boolean {
    const { method, body = null } = request;
    const headers = this.#headersFor(request);
    let started: Dispatcher.DispatchController | undefined;
    let over = false;
    let redirects = 0;
    let movedTo: string | undefined;

    const dispatch = (path: string) =>
      (request.isWrite ? this.#writePool : this.#pool).dispatch({ path, method, headers, body }, handler);
    const handler: Dispatcher.DispatchHandler = {
      // Called once there is a connection, just before the first byte is written.
      onRequestStart(controller) {
        if (over) controller.abort(HUNG_UP);
        else started = controller;
      },
      onResponseStart: (_controller, status, responseHeaders) => {
        if (status < 200) return;
        const mayFollow = (status === 307 || status === 308) && redirects++ < MOST_REDIRECTS;
        movedTo = mayFollow ? this.pathOf(String(responseHeaders.location)) : undefined;
        if (movedTo === undefined) receiver.start(status, responseHeaders);
      },
      onResponseData(_controller, chunk) {
        if (movedTo === undefined && !over) receiver.data(chunk);
      },
      onResponseEnd: () => {
        if (over) return;
        if (movedTo === undefined) {
          over = true;
          return receiver.end();
        }
        started = undefined;
        if (request.path === undefined) this.#path = movedTo;
        dispatch(movedTo);
      },
      onResponseError(_controller, error) {
        if (over) return;
        over = true;
        receiver.fail(
          started
            ? lost("connection_lost", `The connection broke before the answer came (${messageOf(error)}).`)
            : notSent("server_down", `The server cannot be reached (${messageOf(error)}).`),
        );
      },
    };
    dispatch(request.path ?? this.#path);

    return () => {
      const wasOver = over;
      over = true;
      if (!wasOver) started?.abort(HUNG_UP);
      return started !== undefined;
    };
  }

  /**
   * The path of a link that the server gave; undefined if it leads to another host, which must not get our credentials.
   * Its scheme is passed over, since a server behind a TLS proxy takes its own to be http.
   */
  pathOf(link: string): string | undefined {
    if (!URL.canParse(link, this.url.href)) return undefined;
    const { host, pathname, search } = new URL(link, this.url);
    return host === this.url.host ? pathname + search : undefined;
  }

  async close(): Promise<void> {
    await Promise.all([this.#pool.destroy(), this.#writePool.destroy()]);
  }

  #headersFor({ headers, actor = OWN_ACTOR }: HttpRequest): Record<string, string | undefined> {
    const all: Record<string, string | undefined> = merge(this.#fixed, headers);
    if (actor !== "") for (const [name, template] of this.#withActor) all[name] = template.split("{actor}").join(actor);
    return all;
  }
}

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

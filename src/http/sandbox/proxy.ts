// The proxy through which a sandbox reaches hosts: a tunnel for TLS and the like, and plain HTTP request by request.
import { type IncomingMessage, type ServerResponse, STATUS_CODES, request as send } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Refusal } from "../../core/index.ts";
import type { Guest } from "../../sandbox/guest.ts";
import { whenClientLeaves } from "../messages.ts";

const MAX_HOST_CHARS = 254;
const FOR_THIS_HOP = /^(connection|keep-alive|proxy-.*|te|upgrade)$/;
const BAD_TARGET = new Refusal(
  "invalid_arguments",
  "bad_host",
  "Give the proxy an http:// URL, or CONNECT to HOST:PORT.",
);

function parse(url: string): URL {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  const isHost = parsed && /^([\w-]+(\.[\w-]+)*\.?|\[[\da-f:]+\])$/.test(parsed.hostname);
  if (!isHost || parsed.protocol !== "http:" || parsed.hostname.length > MAX_HOST_CHARS || parsed.port === "0")
    throw BAD_TARGET;
  return parsed;
}

const reach = (guest: Guest, { hostname, port }: URL, left: AbortSignal) =>
  guest.connect(hostname, Number(port || 80), left);

/** Of a refused tunnel, clients show only the status line. So the reason is in there too. */
function answerFor(error: unknown) {
  const status = error instanceof Refusal && error.status !== "unavailable" ? 403 : 502;
  const words = error instanceof Refusal ? error.message : "The connection failed.";
  return {
    status,
    line: `${STATUS_CODES[status]}. ${words}`.replace(/[^ -~]/g, "?").slice(0, 300),
    body: `${words}\n`,
  };
}

export async function tunnel(request: IncomingMessage, client: Duplex, head: Buffer, guest: Guest): Promise<void> {
  const left = new AbortController();
  client.on("error", () => {}).once("close", () => left.abort());
  // A client that waits for its tunnel has nothing to send, so its end means that it has given up.
  const giveUp = () => client.destroy();
  client.once("end", giveUp);
  try {
    if (!/^[^/@]+:\d+$/.test(request.url ?? "")) throw BAD_TARGET;
    const host = await reach(guest, parse(`http://${request.url}`), left.signal);
    client.off("end", giveUp).write("HTTP/1.1 200 Connection established\r\n\r\n");
    host.write(head);
    await Promise.allSettled([pipeline(client, host), pipeline(host, client)]);
  } catch (error) {
    const { status, line, body } = answerFor(error);
    client.end(`HTTP/1.1 ${status} ${line}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }
}

const onward = ({ headersDistinct }: IncomingMessage) =>
  Object.fromEntries(Object.entries(headersDistinct).filter(([name]) => !FOR_THIS_HOP.test(name)));

export async function forward(request: IncomingMessage, response: ServerResponse, guest: Guest): Promise<void> {
  try {
    const url = parse(request.url ?? "");
    const left = whenClientLeaves(response);
    const host = await reach(guest, url, left);
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      // The Host header is the one that was allowed, or a shared address would serve any other site of its own.
      const headers = { ...onward(request), host: url.host };
      const options = { method: request.method, path: url.pathname + url.search, headers, signal: left };
      request.pipe(send({ ...options, createConnection: () => host }, resolve).on("error", reject));
    }).catch((error) => {
      host.destroy();
      throw error;
    });
    const { "transfer-encoding": _, ...headers } = onward(answer);
    await pipeline(answer, response.writeHead(answer.statusCode ?? 502, headers)).finally(() => host.destroy());
  } catch (error) {
    if (response.headersSent) return void response.destroy();
    const { status, line, body } = answerFor(error);
    response.writeHead(status, line, { "content-type": "text/plain; charset=utf-8" }).end(body);
  }
}

// The proxy through which a sandbox reaches hosts: a tunnel for TLS and the like, and plain HTTP request by request.
import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, Readable } from "node:stream";
import { Refusal } from "../../core/index.ts";
import type { Guest } from "../../sandbox/guest.ts";

const MAX_HOST_CHARS = 254;
const FOR_THIS_HOP = /^(host|connection|expect|keep-alive|proxy-.*|te|upgrade)$/;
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

/** Of a refused tunnel, clients show only the status line. So the reason is in there too. */
function refusalFor(error: unknown): string {
  const status = error instanceof Refusal && error.status !== "unavailable" ? 403 : 502;
  const words = error instanceof Refusal ? error.message : "The connection failed.";
  const line = `HTTP/1.1 ${status} ${STATUS_CODES[status]}. ${words}`.replace(/[^ -~]/g, "?").slice(0, 300);
  return `${line}\r\nconnection: close\r\ncontent-length: ${Buffer.byteLength(words) + 1}\r\n\r\n${words}\n`;
}

/** Connects a client to the host of a URL, and lets `begin` send. The host's bytes come back as they are, until either closes. */
async function join(client: Duplex, address: string, guest: Guest, begin: (host: Socket, url: URL) => void) {
  const left = new AbortController();
  client.on("error", () => {}).once("close", () => left.abort());
  // A client that is waiting for its host and ends its side has given up.
  const giveUp = () => client.destroy();
  client.once("end", giveUp);
  try {
    const url = parse(address);
    const host = await guest.connect(url.hostname, Number(url.port || 80), client, left.signal);
    client.off("end", giveUp).once("close", () => host.destroy());
    if (client.destroyed) return void host.destroy();
    begin(host, url);
    host.once("end", () => client.end());
    // One that broke off, or that we closed, must not look as if it had ended.
    host.once("close", () => host.readableEnded || client.destroy()).resume();
  } catch (error) {
    client.end(refusalFor(error));
  }
}

export function tunnel({ url = "" }: IncomingMessage, client: Duplex, head: Buffer, guest: Guest): Promise<void> {
  return join(client, /^[^/@]+:\d+$/.test(url) ? `http://${url}` : "", guest, (host) => {
    client.write("HTTP/1.1 200 Connection established\r\n\r\n");
    host.write(head);
    client.pipe(host);
  });
}

const forwarded = new WeakSet<Socket>();

/** One request, on a connection of its own, so that the next takes the path again. */
export async function forward(request: IncomingMessage, guest: Guest): Promise<void> {
  // Requests that are sent without waiting would each hold a connection of ours, past the bound on the sandbox's.
  if (forwarded.has(request.socket)) return;
  forwarded.add(request.socket);
  return join(request.socket, request.url ?? "", guest, (host, url) => {
    const headers = Object.entries(request.headersDistinct).filter(([name]) => !FOR_THIS_HOP.test(name));
    const lines = [
      `${request.method} ${url.pathname}${url.search} HTTP/${request.httpVersion}`,
      // The host that was allowed, or a shared address would serve any other site of its own.
      `host: ${url.host}`,
      "connection: close",
      ...headers.flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}`)),
    ];
    host.write(`${lines.join("\r\n")}\r\n\r\n`, "latin1");
    const body = request.headers["transfer-encoding"] ? Readable.from(inChunks(request)) : request;
    body.on("error", () => host.destroy()).pipe(host, { end: false });
  });
}

async function* inChunks(body: AsyncIterable<Buffer>): AsyncIterable<Buffer | string> {
  for await (const part of body) yield* [`${part.length.toString(16)}\r\n`, part, "\r\n"];
  yield "0\r\n\r\n";
}

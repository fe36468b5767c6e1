// A gateway with the default limits and a small heap, and clients that misbehave on the wire.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { expect } from "vitest";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { cleanUp } from "../support/scratch.ts";
import { readTool } from "../support/upstream.ts";

export const MIB = 1024 * 1024;

const ESTABLISHED = "01";

export const TOOLS = {
  ping: readTool(() => "pong"),
  length: readTool(({ text }) => String(text.length)),
  sized: readTool(({ bytes }) => "x".repeat(bytes)),
};

/** `rude` misbehaves, and `calm` must not notice. */
export async function startCapped({ callers = {}, ...settings }, heapMiB = 128) {
  const may = { tools: ["*"], models: ["*"] };
  const gateway = await startGateway(
    { callers: { rude: may, calm: may, ...callers }, ...settings },
    { nodeArgs: [`--max-old-space-size=${heapMiB}`] },
  );
  // Or else a heap that ran out would show only as a connection that was refused.
  gateway.process.once("exit", (_code, signal) => signal === "SIGABRT" && console.error(gateway.stderr));
  return gateway;
}

export async function expectServed(gateway, caller = "calm") {
  expect(await gateway.call(caller, "s_ping"), gateway.stderr).toMatchObject({ text: "pong" });
}

export const callText = (name, args = {}, id = 1) =>
  JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args } });

export const chatText = (content, fields = {}) =>
  JSON.stringify({ model: "default", messages: [{ role: "user", content }], ...fields });

/** `body` may be an async iterable, which is sent in chunks with no length. */
export async function post(url, as, body, signal = undefined) {
  const headers = { authorization: `Bearer ${tokenOf(as)}`, "content-type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body, signal, duplex: "half" });
  return { status: response.status, text: await response.text() };
}

/** A bare connection. It reads nothing until `listen` is called, and from then on keeps what comes in `heard`. */
export async function openSocket(url) {
  const { port, pathname } = new URL(url);
  const socket = connect(Number(port), "127.0.0.1").on("error", () => {});
  cleanUp(() => socket.destroy());
  await once(socket, "connect");
  const ends = [port, socket.localPort]
    .map((one) => `0100007F:${Number(one).toString(16).toUpperCase().padStart(4, "0")}`)
    .join(" ");
  const client = {
    socket,
    heard: "",
    listen() {
      socket.setEncoding("latin1").on("data", (text) => (client.heard += text));
      return client;
    },
    /** Whether the gateway's end is still open, which a client that does not read has no other way to learn. */
    isKept: () => readFileSync("/proc/net/tcp", "utf8").includes(`${ends} ${ESTABLISHED} `),
    /** Sends the head of a POST. With no length, chunks must follow. */
    begin(as, length = undefined) {
      const framing = length === undefined ? "Transfer-Encoding: chunked" : `Content-Length: ${length}`;
      const lines = [`POST ${pathname} HTTP/1.1`, `Host: 127.0.0.1:${port}`, "Content-Type: application/json", framing];
      socket.write(`${[...lines, `Authorization: Bearer ${tokenOf(as)}`].join("\r\n")}\r\n\r\n`);
      return client;
    },
    get(as) {
      socket.write(
        `GET ${pathname} HTTP/1.1\r\nHost: 127.0.0.1:${port}\r\nAuthorization: Bearer ${tokenOf(as)}\r\n\r\n`,
      );
      return client;
    },
    send(as, body) {
      client.begin(as, Buffer.byteLength(body)).socket.write(body);
      return client;
    },
  };
  return client;
}

/** ASCII text as the body of a chunked message, one byte a chunk. */
export const byteByByte = (text) => `${text.replace(/./gs, "1\r\n$&\r\n")}0\r\n\r\n`;

export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, number) => make(number)));

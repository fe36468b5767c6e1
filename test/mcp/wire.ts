// /mcp with no SDK between.
import { tokenOf } from "../support/gateway.ts";

export const MODERN = "2026-07-28";
export const ENVELOPE = {
  "io.modelcontextprotocol/protocolVersion": MODERN,
  "io.modelcontextprotocol/clientCapabilities": {},
};

export const legacy = (method, params = {}, id = 1) => ({ headers: {}, body: { jsonrpc: "2.0", id, method, params } });

export const modern = (method, params = {}, id = 1) => ({
  headers: { "mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": params.name ?? params.uri },
  body: { jsonrpc: "2.0", id, method, params: { ...params, _meta: { ...ENVELOPE, ...params._meta } } },
});

/** Sends a request, and returns the response with its body unread. A header that is undefined is left out. */
export function open(url, { body = undefined, headers = {}, caller = "phone", method = "POST", signal = undefined }) {
  const all = {
    authorization: `Bearer ${tokenOf(caller)}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...headers,
  };
  return fetch(url, {
    method,
    signal,
    headers: Object.entries(all).filter(([, value]) => value !== undefined),
    body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
  });
}

/** As `open`, to the end. `messages` are all that came, and `result` or `error` is that of the last. */
export async function send(url, request) {
  const response = await open(url, request);
  const text = await response.text();
  const isStream = response.headers.get("content-type") === "text/event-stream";
  const texts = isStream ? [...text.matchAll(/^data: (.+)$/gm)].map((match) => match[1]) : [text];
  const messages = texts.filter((one) => one.trim()).flatMap((one) => JSON.parse(one));
  return { status: response.status, headers: response.headers, text, messages, ...messages.at(-1) };
}

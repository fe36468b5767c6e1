import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { orAbort, type Signal } from "../lib/async/index.ts";

const STALL_MS = 60_000;
const CROWDED_STALL_MS = 5000;
const CROWDED_BYTES = 64 * 1024 * 1024;

// Node's server destroys a socket that times out, and starts the timeout again whenever the client takes some bytes.

/** Waits until a stream's client has caught up. One that stalls is cut, which `left` must report. */
export async function drained(response: ServerResponse, left: Signal): Promise<void> {
  response.socket?.setTimeout(STALL_MS);
  await orAbort(once(response, "drain"), left);
  response.socket?.setTimeout(0);
}

/** Returns the function that looks after a finished answer. The more that lies unread, the sooner a stall is cut. */
export function watchUnread(): (response: ServerResponse) => void {
  let unread = 0;
  return (response) => {
    const bytes = response.writableLength;
    if (bytes === 0 || !response.socket || response.destroyed) return;
    unread += bytes;
    response.once("close", () => (unread -= bytes));
    response.socket.setTimeout(unread > CROWDED_BYTES ? CROWDED_STALL_MS : STALL_MS);
  };
}

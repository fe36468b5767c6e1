import { Readable } from "node:stream";
import type { Clock } from "../lib/async/index.ts";
import { request } from "../lib/net/request.ts";
import { signedHeaders } from "../notify/signature.ts";
import type { Body } from "./delivery-body.ts";

const SILENCE_MS = 30_000;
/** A receiver that reads a byte now and then is never silent. */
const MAX_POST_MS = 600_000;

export interface Receiver {
  readonly url: string;
  readonly secret?: string;
  /** Set for a URL that a job chose: the addresses that it may lead to. */
  readonly guard?: (address: string) => boolean;
}

/** Makes one try, and follows no redirect. Throws unless the receiver took it. */
export async function post(
  clock: Clock,
  { url, secret, guard }: Receiver,
  id: string,
  body: Body,
  stopping: AbortSignal,
): Promise<void> {
  const headers = {
    "content-type": "application/json",
    "content-length": String(body.bytes),
    "user-agent": "Propylon",
    "webhook-id": id,
    ...(secret && (await signedHeaders(secret, id, clock.now(), body.read()))),
  };
  const dispatcher = guard && (await import("../lib/net/public-fetch.ts")).guardedAgent(url, guard, SILENCE_MS);
  const late = new AbortController();
  const cancelTimer = clock.after(MAX_POST_MS, () => late.abort(new Error("it took too long to read")));
  try {
    const response = await request(url, {
      method: "POST",
      headers,
      body: Readable.from(body.read(), { objectMode: false }),
      signal: AbortSignal.any([stopping, late.signal]),
      headersTimeout: SILENCE_MS,
      ...(dispatcher && { dispatcher }),
    });
    response.body.on("error", () => {}).destroy();
    if (response.statusCode >= 300) throw new Error(`it answered ${response.statusCode}`);
  } finally {
    cancelTimer();
    await dispatcher?.destroy();
  }
}

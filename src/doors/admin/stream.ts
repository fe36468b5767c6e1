import { sseEvent } from "../../lib/net/sse.ts";

/** A route's answer in parts. The door takes the next one only when the client has room for it. */
export class Stream {
  readonly chunks: AsyncIterable<string>;
  readonly headers: Readonly<Record<string, string>>;

  /** With a `filename`, a browser saves it. */
  constructor(chunks: AsyncIterable<string>, type: string, filename?: string) {
    this.chunks = chunks;
    this.headers = {
      "content-type": type,
      ...(filename && { "content-disposition": `attachment; filename="${filename}"` }),
    };
  }
}

/** How long a feed may stay silent. */
export const KEEP_ALIVE_MS = 15_000;

/** An audit entry as a server-sent event. Its id is what a client passes as `after`. */
export const entryEvent = (leaf: string, seq: number) => sseEvent(leaf, "entry", seq);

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

/** How long a feed may stay silent, since proxies cut one that does. It then sends an empty comment. */
export const KEEP_ALIVE_MS = 15_000;
export const KEEP_ALIVE = ":\n\n";

export const EVENT_STREAM = "text/event-stream";

/** An audit entry as a server-sent event. Its id is what a client passes as `after`. */
export const entryEvent = (leaf: string, seq: number) => `id: ${seq}\nevent: entry\ndata: ${leaf}\n\n`;

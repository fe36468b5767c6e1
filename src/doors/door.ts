import type { IncomingMessage, ServerResponse } from "node:http";

/** Speaks one protocol on one listener. A `PropylonError` that `handle` throws before answering becomes an HTTP error. */
export interface Door {
  owns(path: string): boolean;
  handle(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

import type { IncomingMessage, ServerResponse } from "node:http";

/** Speaks one protocol on one listener. A `PropylonError` that `handle` throws before answering becomes an HTTP error. */
export interface Handler {
  owns(path: string): boolean;
  handle(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

/** The handler, with a step before each of its requests. The step refuses one by throwing. */
export function behind(step: (request: IncomingMessage) => void | Promise<void>, handler: Handler): Handler {
  return {
    owns: (path) => handler.owns(path),
    async handle(request, response) {
      await step(request);
      await handler.handle(request, response);
    },
  };
}

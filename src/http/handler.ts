import type { IncomingMessage, ServerResponse } from "node:http";

/** Speaks one protocol on one listener. A `PropylonError` that `handle` throws before answering becomes an HTTP error. */
export interface Door {
  owns(path: string): boolean;
  handle(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

/** The door, with a step before each of its requests. The step refuses one by throwing. */
export function behind(step: (request: IncomingMessage) => void | Promise<void>, door: Door): Door {
  return {
    owns: (path) => door.owns(path),
    async handle(request, response) {
      await step(request);
      await door.handle(request, response);
    },
  };
}

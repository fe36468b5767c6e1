import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";

/** Changed in place. To reorder the Map for each request would carry ended requests into the old heap. */
interface Use {
  /** What the connection is being served for. */
  request: IncomingMessage | undefined;
  /** It rises with each use of any connection. */
  at: number;
}

/**
 * Keeps a listener's connections within a limit. To turn the newest away would let a stranger lock everybody out, so
 * room is made by closing the one that has longest kept us waiting: idle, or still sending. No work is cut that way.
 */
export function createConnections(most: () => number) {
  const open = new Map<Socket, Use>();
  let uses = 0;

  function evictFor(newest: Socket): boolean {
    while (open.size > most()) {
      let [oldest, oldestAt]: [Socket | undefined, number] = [undefined, Infinity];
      for (const [socket, { request, at }] of open)
        if (at < oldestAt && socket !== newest && !request?.complete) [oldest, oldestAt] = [socket, at];
      if (!oldest) return false;
      open.delete(oldest.destroy());
    }
    return true;
  }

  function note(socket: Socket, request: IncomingMessage | undefined): void {
    const use = open.get(socket);
    if (!use) return;
    use.request = request;
    use.at = ++uses;
  }

  return {
    add(socket: Socket): void {
      open.set(socket, { request: undefined, at: ++uses });
      socket.once("close", () => open.delete(socket));
      evictFor(socket);
    },

    /** Notes a request, and says whether its connection is within the limit. */
    begin(request: IncomingMessage): boolean {
      note(request.socket, request);
      return evictFor(request.socket);
    },

    end: (socket: Socket): void => note(socket, undefined),
  };
}

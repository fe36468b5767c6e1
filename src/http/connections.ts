import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";

/**
 * Keeps a listener's connections within a limit. To turn the newest away would let a stranger lock everybody out, so
 * room is made by closing the one that has longest kept us waiting: idle, or still sending. No work is cut that way.
 */
export function createConnections(most: () => number) {
  /** With the request that each is being served for, in the order in which they were last used. */
  const open = new Map<Socket, IncomingMessage | undefined>();

  function evictFor(newest: Socket): boolean {
    if (open.size <= most()) return true;
    for (const [socket, request] of open) {
      if (socket === newest || request?.complete) continue;
      open.delete(socket.destroy());
      if (open.size <= most()) return true;
    }
    return false;
  }

  return {
    add(socket: Socket): void {
      open.set(socket, undefined);
      socket.once("close", () => open.delete(socket));
      evictFor(socket);
    },

    /** Notes a request, and says whether its connection is within the limit. */
    begin(request: IncomingMessage): boolean {
      const { socket } = request;
      if (open.delete(socket)) open.set(socket, request);
      return evictFor(socket);
    },

    end(socket: Socket): void {
      if (open.delete(socket)) open.set(socket, undefined);
    },
  };
}

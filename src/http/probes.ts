import type { ServerResponse } from "node:http";
import type { Identity } from "../identity/identity.ts";
import { isLoopback } from "../lib/net/loopback.ts";
import type { Handler } from "./handler.ts";

const say = (response: ServerResponse, status: number, word: string) =>
  void response.writeHead(status, { "content-type": "text/plain", "cache-control": "no-store" }).end(word);

/** `/healthz` on the public listener. It tells a stranger nothing, and no forwarded header can make a peer local. */
export function createHealthHandler({ identity }: { identity: Identity }): Handler {
  return {
    owns: (path) => path === "/healthz",
    async handle(request, response) {
      if (!isLoopback(request.socket.remoteAddress ?? ""))
        await identity.owner(request).catch(() => identity.operator(request));
      say(response, 200, "ok");
    },
  };
}

/** `/readyz` and `/healthz` on the agent listener, for an orchestrator's probes. */
export function createReadyHandler(isReady: () => boolean): Handler {
  return {
    owns: (path) => path === "/readyz" || path === "/healthz",
    async handle(request, response) {
      if (request.url?.startsWith("/healthz") || isReady()) say(response, 200, "ok");
      else say(response, 503, "starting");
    },
  };
}

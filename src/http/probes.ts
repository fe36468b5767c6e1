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

export type Phase = "starting" | "ok" | "stopping";

/** `/readyz` and `/healthz` on the agent listener, for an orchestrator's probes. */
export function createReadyHandler(phase: () => Phase): Handler {
  return {
    owns: (path) => path === "/readyz" || path === "/healthz",
    async handle(request, response) {
      const word = request.url?.startsWith("/healthz") ? "ok" : phase();
      say(response, word === "ok" ? 200 : 503, word);
    },
  };
}

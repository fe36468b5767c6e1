import { createServer } from "node:http";
import { text as readAll } from "node:stream/consumers";
import { listenOnLoopback } from "../support/scratch.ts";

/** Stands between a client and Synapse, to cut the line or to change what a sync returns. It also serves as a proxy. */
export async function startRelay(synapse) {
  const relay = { url: "", down: false, tokens: new Set(), onSync: (_answer) => {}, onSend: async () => {} };
  const server = createServer(async (request, response) => {
    try {
      if (relay.down) return response.destroy();
      const { method, url, headers } = request;
      const { authorization = "" } = headers;
      relay.tokens.add(authorization.replace("Bearer ", ""));
      const body = (await readAll(request)) || undefined;
      const upstream = await fetch(synapse.url + url.replace(/^http:\/\/[^/]+/, ""), {
        method,
        body,
        headers: { authorization },
      });
      const answer = await upstream.json();
      // The long poll of a killed client outlives it, and must not be given what is meant for the next.
      if (response.destroyed) return;
      if (url.includes("/sync?")) relay.onSync(answer);
      if (url.includes("/send/")) await relay.onSend();
      response.writeHead(upstream.status, { "content-type": "application/json" }).end(JSON.stringify(answer));
    } catch {
      response.destroy();
    }
  });
  relay.url = await listenOnLoopback(server);
  return relay;
}

import { connect, createServer } from "node:net";
import { expect, test } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { certificate } from "../support/certificate.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { startUpstream } from "../support/upstream.ts";
import { startLedger } from "./start-ledger.ts";

/** A ledger with a server behind TLS, whose new connections wait in their handshake from `stall` until it is ended. */
async function behindStall(transport) {
  const tls = certificate();
  const far = await startUpstream({ allowed: () => ({ written: true }) }, { tls, transport });
  let gate = Promise.resolve();
  const relay = createServer(async (socket) => {
    socket.on("error", () => {});
    await gate;
    const onward = connect(far.port, "127.0.0.1").on("error", () => socket.destroy());
    socket.pipe(onward).pipe(socket);
  });
  const url = far.url.replace(far.port, new URL(await listenOnLoopback(relay)).port);
  const ledger = await startLedger({ servers: { far: { url } } }, { env: { NODE_EXTRA_CA_CERTS: tls.file } });
  const stall = () => {
    const { promise, resolve } = deferred();
    gate = promise;
    return resolve;
  };
  return { ...ledger, far, stall };
}

test.for(["http", "sse"])(
  "a freeze stops a write whose %s connection is still being opened, and it is sent once afterwards",
  async (transport) => {
    const { ask, gateway, far, stall } = await behindStall(transport);
    const end = stall();
    const answer = ask("far_allowed", { id: "läte" });
    await expect.poll(() => gateway.entries({ event: "tool.dispatched" })).toHaveLength(1);
    await gateway.api("POST", "/freeze", {});
    end();

    expect(await answer).toMatchObject({ status: "unavailable", reason: "frozen" });
    expect(far.requests.filter(({ method }) => method === "tools/call")).toEqual([]);

    await gateway.api("POST", "/unfreeze");
    expect(await ask("far_allowed", { id: "läte" })).toEqual({ written: true });
    expect(far.calls.map(({ args }) => args)).toEqual([{ id: "läte" }]);
    expect(far.calls[0].headers["transfer-encoding"]).toBeUndefined();
  },
);

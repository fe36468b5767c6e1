import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/**
 * A loopback port for a child to listen on. It is below the range that the kernel hands out by itself, and the UDP port of
 * the same number is held until `release` or this process's end, so no other caller on this machine is given it meanwhile.
 */
export async function freePort(release?: AbortSignal): Promise<number> {
  for (;;) {
    const port = randomInt(20_000, 30_000);
    const claim = createSocket({ type: "udp4", signal: release }).unref();
    try {
      await once(claim.bind(port, "127.0.0.1"), "listening");
      const probe = createServer().listen(port, "127.0.0.1");
      await once(probe, "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      claim.close();
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}

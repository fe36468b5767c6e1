import { lookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { Agent, request } from "undici";
import { isPublicAddress } from "./addresses.ts";
import { unbracketed } from "./loopback.ts";

const TIMEOUT_MS = 5000;
const MAX_DOCUMENT = 16 * 1024;
const MAX_AT_ONCE = 16;

/**
 * A dispatcher for one address that a stranger chose. The check sits in the socket's own look-up, so a name cannot
 * resolve one way for the check and another for the connection, and a private address is never even connected to.
 * So it uses no proxy, which would resolve the name again.
 */
export function guardedAgent(
  url: string,
  mayReach: (address: string) => boolean,
  timeoutMs: number,
  maxBytes = MAX_DOCUMENT,
): Agent {
  const guardedLookup: LookupFunction = (hostname, options, done) =>
    lookup(hostname, { ...options, all: true }, (error, found) => {
      const allowed = found?.filter(({ address }) => mayReach(address)) ?? [];
      if (!allowed[0]) done(error ?? new Error(`${hostname} has no public address`), []);
      else if (options.all) done(null, allowed);
      else done(null, allowed[0].address, allowed[0].family);
    });
  // Sockets look up no literal address. The URL parser has already normalised its octal and decimal spellings.
  const host = unbracketed(new URL(url).hostname);
  if (isIP(host) && !mayReach(host)) throw new Error(`${host} is not a public address`);
  return new Agent({ connect: { lookup: guardedLookup, timeout: timeoutMs }, maxResponseSize: maxBytes });
}

/** Fetches a small document from such an address. */
export function createPublicFetch(mayReach = isPublicAddress, timeoutMs = TIMEOUT_MS) {
  let underWay = 0;

  return async (url: string): Promise<Response> => {
    if (underWay >= MAX_AT_ONCE) throw new Error(`${MAX_AT_ONCE} documents are being fetched already`);
    const dispatcher = guardedAgent(url, mayReach, timeoutMs);
    underWay++;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      const { statusCode, headers, body } = await request(url, {
        dispatcher,
        signal,
        headers: { accept: "application/json", "user-agent": "Propylon" },
      });
      if (statusCode !== 200) throw new Error(`it answered ${statusCode}`);
      return new Response(await body.text(), { headers: { "cache-control": String(headers["cache-control"] ?? "") } });
    } finally {
      underWay--;
      await dispatcher.destroy();
    }
  };
}

import { lookup } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { Agent, request } from "undici";

const TIMEOUT_MS = 5000;
const MAX_DOCUMENT = 16 * 1024;
const MAX_AT_ONCE = 16;

function blockListOf(ranges: readonly string[]): BlockList {
  const list = new BlockList();
  for (const [network = "", bits] of ranges.map((range) => range.split("/")))
    list.addSubnet(network, Number(bits), network.includes(":") ? "ipv6" : "ipv4");
  return list;
}

// From IANA's special-purpose registries, with multicast. IPv6 outside 2000::/3 is refused whole, which covers the
// mapped and NAT64 spellings of IPv4.
const GLOBAL_IPV6 = blockListOf(["2000::/3"]);
const SPECIAL = blockListOf([
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"],
  ...["192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24"],
  ...["224.0.0.0/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"],
]);

export function isPublicAddress(address: string): boolean {
  if (isIP(address) === 4) return !SPECIAL.check(address, "ipv4");
  return isIP(address) === 6 && GLOBAL_IPV6.check(address, "ipv6") && !SPECIAL.check(address, "ipv6");
}

/**
 * Fetches from an address that a stranger chose. The check sits in the socket's own look-up, so a name cannot
 * resolve one way for the check and another for the connection, and a private address is never even connected to.
 */
export function createPublicFetch(mayReach = isPublicAddress, timeoutMs = TIMEOUT_MS) {
  const guardedLookup: LookupFunction = (hostname, options, done) =>
    lookup(hostname, { ...options, all: true }, (error, found) => {
      const allowed = found?.filter(({ address }) => mayReach(address)) ?? [];
      if (!allowed[0]) done(error ?? new Error(`${hostname} has no public address`), []);
      else if (options.all) done(null, allowed);
      else done(null, allowed[0].address, allowed[0].family);
    });
  let underWay = 0;

  return async (url: string): Promise<Response> => {
    // Sockets look up no literal address. The URL parser has already normalised its octal and decimal spellings.
    const host = new URL(url).hostname.replace(/^\[|\]$/g, "");
    if (isIP(host) && !mayReach(host)) throw new Error(`${host} is not a public address`);
    if (underWay >= MAX_AT_ONCE) throw new Error(`${MAX_AT_ONCE} documents are being fetched already`);
    underWay++;
    const signal = AbortSignal.timeout(timeoutMs);
    const dispatcher = new Agent({
      connect: { lookup: guardedLookup, timeout: timeoutMs },
      maxResponseSize: MAX_DOCUMENT,
    });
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

import { BlockList, isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import { parseHost } from "../config/schema/sandbox.ts";
import type { Settings } from "../config/settings.ts";
import { isPublicAddress } from "../lib/net/addresses.ts";
import { admits } from "../lib/text/wildcard.ts";

/** How a list of hosts names this one: by its very name, by a wildcard, or not at all. */
export function listing(hosts: readonly string[], host: string, port: number): "exact" | "wildcard" | undefined {
  const names = hosts.flatMap((entry) => {
    const parsed = parseHost(entry);
    return parsed?.ports.includes(port) ? parsed.name : [];
  });
  if (names.includes(host)) return "exact";
  return admits(names, host) ? "wildcard" : undefined;
}

const familyOf = (address: string) => (isIPv4(address) ? "ipv4" : "ipv6");

/** A `BlockList` knows every spelling of an address, that of IPv4 inside IPv6 too. */
function isThisMachine(address: string): boolean {
  const own = new BlockList();
  for (const network of ["127.0.0.0", "0.0.0.0"]) own.addSubnet(network, 8);
  const assigned = Object.values(networkInterfaces()).flatMap((found) => found?.map((one) => one.address) ?? []);
  for (const one of ["::", "::1", ...assigned]) own.addAddress(one, familyOf(one));
  return own.check(address, familyOf(address));
}

/** Whether a job may connect to an address. `isNamed`: its caller's `hosts` has this very host and port. */
export function mayReach(settings: Settings, address: string, port: number, isNamed: boolean): boolean {
  if (!isThisMachine(address)) return isNamed || isPublicAddress(address);
  return isNamed && port !== settings.listen.port && port !== settings.agent_listen.port;
}

import { BlockList, isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import type { Settings } from "../config/settings.ts";
import { isPublicAddress } from "../lib/net/addresses.ts";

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

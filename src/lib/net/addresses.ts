import { BlockList, isIP } from "node:net";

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

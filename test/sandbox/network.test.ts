// Which addresses a job may reach. These only classify: nothing is sent anywhere.
import { networkInterfaces } from "node:os";
import { expect, test } from "vitest";
import { listing } from "../../src/policy/web-addresses.ts";
import { mayReach } from "../../src/sandbox/addresses.ts";

const settings = { listen: { port: 8642 }, agent_listen: { port: 8643 } };

const PUBLIC = ["11.22.33.44", "172.32.0.1", "100.128.0.1", "2600::1"];
const PRIVATE = [
  ...["10.9.8.7", "172.16.9.8", "172.31.255.254", "192.168.9.8", "100.64.9.8", "198.18.9.8", "192.0.0.192"],
  ...["169.254.169.254", "fe80::9:8", "fd00:ec2::254", "224.0.0.1", "ff02::1", "255.255.255.255"],
  // IPv4 inside IPv6: mapped, NAT64, 6to4 and Teredo.
  ...["::ffff:10.9.8.7", "::ffff:a9fe:a9fe", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::1", "2001::1"],
];
const THIS_MACHINE = [
  ...["127.0.0.1", "127.9.8.7", "0.0.0.0", "::", "::1", "0:0:0:0:0:0:0:1", "::ffff:127.0.0.1", "::ffff:7f00:1"],
  ...Object.values(networkInterfaces()).flatMap((found) => found.map(({ address }) => address)),
];
const ALL = [...PUBLIC, ...PRIVATE, ...THIS_MACHINE];

const reachable = (port, isNamed) => ALL.filter((address) => mayReach(settings, address, port, isNamed));

test("a host that is not named with its port may have only a public address", () => {
  expect(reachable(443, false)).toEqual(PUBLIC);
});

test("one that is named so may have any", () => {
  expect(reachable(443, true)).toEqual(ALL);
});

test.each([8642, 8643])("our own port %i is reached at no address of this machine", (port) => {
  expect(reachable(port, true)).toEqual([...PUBLIC, ...PRIVATE].filter((one) => !THIS_MACHINE.includes(one)));
});

test.each([
  ["nas.lan:8080", "nas.lan", 8080, "exact"],
  ["NAS.lan.:443", "nas.lan", 443, "exact"],
  ["[fd00::1]:80", "[fd00::1]", 80, "exact"],
  ["example.com", "example.com", 80, "loose"],
  ["example.com", "example.com", 443, "loose"],
  ["*.example.com", "a.b.example.com", 443, "loose"],
  ["*:8080", "nas.lan", 8080, "loose"],
  ["example.com", "example.com", 22, undefined],
  ["nas.lan:8080", "nas.lan", 80, undefined],
  ["example.com", "www.example.com", 443, undefined],
  ["*.example.com", "badexample.com", 443, undefined],
  ["*.example.com", "a.example.com.test", 443, undefined],
])("the entry %s lists %s:%i as %s", (entry, host, port, how) => {
  expect(listing([entry], host, port)).toBe(how);
});

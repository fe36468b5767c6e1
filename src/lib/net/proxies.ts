// The proxy variables have no standard. These are the rules that curl, Go and Python mostly share.

import type { IncomingHttpHeaders } from "node:http";
import { BlockList, isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { isLoopback, unbracketed } from "./loopback.ts";

type Env = Readonly<Record<string, string | undefined>>;

/** The variables of `env` that name a proxy, or the hosts that need none. */
export const proxyVariables = (env: Env): Env =>
  Object.fromEntries(Object.entries(env).filter(([name]) => /^((HTTPS?|NO)_PROXY|(https?|no)_proxy)$/.test(name)));

/** Has this process, and the programs that it starts, use the proxies that `env` names. */
export function adoptProxies(env: Env): void {
  Object.assign(process.env, proxyVariables(env));
}

/** The hosts that either of two environments exempts. Otherwise a shell's list would silently hide the one in `.env`. */
export function joinExceptions(one: Env, other: Env): Env {
  const inBoth = ["NO_PROXY", "no_proxy"].filter((name) => one[name] !== undefined && other[name] !== undefined);
  const joined = (name: string) => [...new Set(entriesOf(`${one[name]},${other[name]}`))].join();
  return Object.fromEntries(inBoth.map((name) => [name, joined(name)]));
}

const entriesOf = (list: string) => list.split(/[\s,;]+/).filter(Boolean);

/** A proxy is often given as a bare `host:port`. */
export const withScheme = (proxy: string): string => (proxy.includes("://") ? proxy : `http://${proxy}`);

export interface NamedProxy {
  readonly variable: string;
  /** It may hold a password, and need not be a valid URL. */
  readonly url: string;
}

/** The proxy through which to reach `target`. There is none for this machine, which a proxy would take to mean its own. */
export function proxyFor({ protocol, hostname, port }: URL, env: Env = process.env): NamedProxy | undefined {
  const isSecure = protocol === "https:";
  const names = isSecure ? ["https_proxy", "HTTPS_PROXY"] : ["http_proxy", "HTTP_PROXY"];
  const variable = names.find((name) => env[name]?.trim());
  const host = bare(hostname);
  if (variable === undefined || isThisMachine(host)) return undefined;
  const exceptions = entriesOf(`${env.no_proxy ?? ""},${env.NO_PROXY ?? ""}`.toLowerCase());
  if (exceptions.some((entry) => covers(entry, host, port || (isSecure ? "443" : "80")))) return undefined;
  return { variable, url: withScheme(String(env[variable]).trim()) };
}

/** What to add to the remedy for an address that fails, since the fault may be the proxy's. Empty if it has none. */
export function aboutProxy(url: string): string {
  const target = new URL(url);
  const proxy = proxyFor(target);
  return proxy
    ? ` It is reached through the proxy in ${proxy.variable}. To go direct, add ${target.hostname} to NO_PROXY and restart.`
    : "";
}

/**
 * Whether this may be a proxy's page in place of the server's answer. A proxy that filters answers, as Squid does by
 * their size or type, says 403 after the request has been carried out.
 */
export function mayBeBlockedAnswer(url: URL, status: number, headers: IncomingHttpHeaders): boolean {
  if (status !== 403 || headers["www-authenticate"] || /json/i.test(String(headers["content-type"]))) return false;
  return proxyFor(url) !== undefined;
}

const bare = (host: string) => unbracketed(host).replace(/\.$/, "");

function isThisMachine(host: string): boolean {
  if (isLoopback(host) || host.endsWith(".localhost") || host === "0.0.0.0" || host === "::") return true;
  return isIP(host) !== 0 && ownAddresses().includes(host);
}

function ownAddresses(): string[] {
  try {
    return Object.values(networkInterfaces()).flatMap((found = []) => found.map(({ address }) => address));
  } catch {
    // A service that is denied netlink sockets cannot list them.
    return [];
  }
}

/** Whether an entry of NO_PROXY covers a host: `*`, a domain, an address or a range, each but a range with or without a port. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, name = entry, onlyPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (name === "" || onlyPort !== port) return false;
  if (isIP(host)) return isInRange(host, bare(name));
  return `.${host}`.endsWith(`.${bare(name).replace(/^\*?\./, "")}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, maxBits] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, network = range, bits = maxBits] = /^(.*)\/(\d+)$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(bits) > maxBits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}

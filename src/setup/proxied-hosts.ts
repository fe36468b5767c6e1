import { isIP } from "node:net";
import type { Settings } from "../config/settings.ts";
import { isPublicAddress } from "../lib/net/addresses.ts";
import { unbracketed } from "../lib/net/loopback.ts";
import { proxyFor } from "../lib/net/proxies.ts";

const LOCAL_NAME = /^[^.]+$|\.(local|lan|home|home\.arpa|internal|svc|ts\.net)$/;
const ADDRESS_KEYS = new Set(["url", "homeserver", "issuer"]);

/** A proxy that was set in a shell for the internet seldom reaches the user's own network. Undefined if none is asked to. */
export function warnOfProxiedHosts(settings: Settings): string | undefined {
  const proxied = addressesIn(settings).filter((url) => proxyFor(url) && isOnOwnNetwork(url));
  if (proxied.length === 0) return undefined;
  const variables = [...new Set(proxied.map((url) => proxyFor(url)?.variable))].join(" and ");
  const hosts = [...new Set(proxied.map(({ hostname }) => hostname))].join();
  return `Hosts on your own network are reached through the proxy in ${variables}. If it cannot reach them, put this in .env and restart: NO_PROXY=${hosts}`;
}

function isOnOwnNetwork({ hostname }: URL): boolean {
  const host = unbracketed(hostname);
  return isIP(host) ? !isPublicAddress(host) : LOCAL_NAME.test(host);
}

function addressesIn(value: unknown, key = ""): URL[] {
  if (typeof value === "string")
    return ADDRESS_KEYS.has(key) && /^https?:/i.test(value) ? [URL.parse(value) ?? []].flat() : [];
  const members = value instanceof Map ? [...value] : Object.entries(value ?? {});
  return members.flatMap(([name, inner]) => addressesIn(inner, name));
}

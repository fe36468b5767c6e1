// The requests of a sign-in go to addresses that a server has named, so they get the guard of any address from outside.

import dns from "node:dns/promises";
import { isIP } from "node:net";
import { request } from "undici";
import { VERSION } from "../../../config/version.ts";
import { messageOf, PropylonError } from "../../../core/index.ts";
import { isPublicAddress } from "../../../lib/net/addresses.ts";
import { unbracketed } from "../../../lib/net/loopback.ts";
import { openPool } from "../../../lib/net/open-pool.ts";
import { proxyFor } from "../../../lib/net/proxies.ts";
import { guardedAgent } from "../../../lib/net/public-fetch.ts";
import { admits } from "../../../lib/text/wildcard.ts";
import { OWN_ACTOR } from "../../../mcp/client/transport.ts";
import type { OauthServer } from "./sign-in.ts";

const TIMEOUT_MS = 20_000;
const MAX_ANSWER_BYTES = 256 * 1024;
const MAX_REDIRECTS = 3;
const LOCALHOST = ["127.0.0.1", "::1"];
const LIST_IT = "list it under `oauth.private_hosts`.";

export interface Reach {
  readonly isPrivate: boolean;
  /** Throws unless the sign-in may use this address. */
  vet(address: string | URL): Promise<void>;
  /** It follows redirects only on the same host. Of an event stream it gives only the head. */
  fetch(address: string | URL, init?: RequestInit): Promise<Response>;
}

/**
 * Public addresses may be reached over https. Private ones only if they are the server's own, or under `private_hosts`.
 * A server that was public at the login has no private ones, whatever its name resolves to later.
 */
export async function reachOf(entry: OauthServer, mayBePrivate = true): Promise<Reach> {
  const server = new URL(entry.url);
  const found = mayBePrivate ? await addressesOf(server) : [];
  // All or none: a stranger could list a private address beside the one from which it answers.
  const own = found.some(isPublicAddress) ? [] : found;
  if (own.some((address) => LOCALHOST.includes(address))) own.push(...LOCALHOST);

  const isListed = ({ hostname, host }: URL) =>
    [hostname, host].some((name) => admits(entry.oauth.private_hosts, name));
  const mayReach = (url: URL) => (address: string) =>
    isPublicAddress(address) ? url.protocol === "https:" : own.includes(address) || isListed(url);

  async function vet(address: string | URL): Promise<void> {
    const url = URL.parse(String(address));
    if (!url || !/^https?:$/.test(url.protocol)) throw refusal("an address that is not a web address.");
    const addresses = await addressesOf(url);
    const isProxied = proxyFor(url) !== undefined;
    if (addresses.length === 0) {
      if (url.origin === server.origin || isListed(url)) return;
      // The proxy may know it as a host of its own network.
      if (isProxied) throw refusal(`${url.host}, which this machine cannot look up. If you trust it, ${LIST_IT}`);
      if (url.protocol === "https:") return;
    } else {
      // Our own socket takes only an address that may be reached. A proxy takes any.
      if (isProxied ? addresses.every(mayReach(url)) : addresses.some(mayReach(url))) return;
      if (url.protocol === "https:" || !addresses.some(isPublicAddress))
        throw refusal(`${url.host}, which is not a public address. If it is yours, ${LIST_IT}`);
    }
    throw refusal(`${url.origin}, which is not https.`);
  }

  async function fetch(address: string | URL, init: RequestInit = {}, redirects = 0): Promise<Response> {
    await vet(address);
    const url = new URL(address);
    const response = await send(url, init);
    const { status, headers } = response;
    const next = URL.parse(headers.get("location") ?? "", url.href);
    const isMoved = (init.method === "POST" ? [307, 308] : [301, 302, 307, 308]).includes(status);
    if (!isMoved || next?.host !== url.host || redirects === MAX_REDIRECTS) return response;
    // A server behind a TLS proxy takes its own scheme to be http.
    return fetch(url.origin + next.pathname + next.search, init, redirects + 1);
  }

  async function send(url: URL, init: RequestInit): Promise<Response> {
    const headers = {
      "user-agent": `propylon/${VERSION}`,
      // They may be what lets us past a proxy in front of the server, and are no other host's business.
      ...(url.origin === server.origin && configuredHeaders(entry)),
      ...Object.fromEntries(new Headers(init.headers)),
    };
    const dispatcher = proxyFor(url)
      ? openPool(url.origin, { maxResponseSize: MAX_ANSWER_BYTES })
      : guardedAgent(url.href, mayReach(url), TIMEOUT_MS, MAX_ANSWER_BYTES);
    try {
      const sent = { method: init.method ?? "GET", headers, body: init.body?.toString() ?? null };
      const answer = await request(url, { ...sent, dispatcher, signal: AbortSignal.timeout(TIMEOUT_MS) });
      answer.body.on("error", () => {});
      const received = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
      const text = /^text\/event-stream/i.test(String(answer.headers["content-type"])) ? "" : await answer.body.text();
      return new Response(text || null, { status: answer.statusCode, headers: received });
    } catch (error) {
      throw new PropylonError("unavailable", `${url.host} did not answer (${messageOf(error)}).`);
    } finally {
      await dispatcher.destroy();
    }
  }

  return { isPrivate: own.length > 0, vet, fetch };
}

const refusal = (what: string) => new PropylonError("forbidden", `Its sign-in leads to ${what}`);

/** None if the name does not resolve. */
async function addressesOf(url: URL): Promise<string[]> {
  const host = unbracketed(url.hostname);
  if (isIP(host)) return [host];
  const found = await dns.lookup(host, { all: true }).catch(() => []);
  return found.map(({ address }) => address);
}

const configuredHeaders = ({ headers }: OauthServer) =>
  Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value.replaceAll("{actor}", OWN_ACTOR)]),
  );

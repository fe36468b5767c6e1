import type { JSONWebKeySet, JWTVerifyGetKey } from "jose";
import type { AccessSettings } from "../config/schema/sign-in.ts";
import type { Context } from "../context.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { fetchJson } from "./fetch-json.ts";

const FRESH_MS = 5 * 60_000;
/** How long known keys outlast an outage of their source. */
const USABLE_MS = 24 * 3_600_000;
/** The least time between fetches that anyone can provoke, with a made-up key id or while the source is down. */
const PAUSE_MS = 5000;

export const certsUrlOf = (access: AccessSettings) =>
  access.certs_url ?? `https://${access.team_domain}/cdn-cgi/access/certs`;

export async function fetchAccessKeys(url: string): Promise<JSONWebKeySet> {
  try {
    const set = (await fetchJson(url)) as Partial<JSONWebKeySet> | null;
    const keys = Array.isArray(set?.keys) ? set.keys.filter((key) => key?.kty === "RSA") : [];
    if (keys.length === 0) throw new Error("it holds no RSA keys");
    return { keys };
  } catch (cause) {
    const message = `Cloudflare Access's signing keys cannot be read from ${url} (${messageOf(cause)}).`;
    throw new PropylonError("keys_unreachable", message, { cause });
  }
}

/** Cloudflare's signing keys. jose's own remote set would fetch on every request of an outage, and refuse them all. */
export function cachedAccessKeys({ clock, logger }: Context, url: string): JWTVerifyGetKey {
  let known: { find: JWTVerifyGetKey; ids: Set<string | undefined>; at: number } | undefined;
  let fetching: Promise<void> | undefined;
  let pausedUntil = 0;

  async function refresh(): Promise<void> {
    try {
      const [{ createLocalJWKSet }, set] = await Promise.all([import("jose"), fetchAccessKeys(url)]);
      known = { find: createLocalJWKSet(set), ids: new Set(set.keys.map(({ kid }) => kid)), at: clock.monotonic() };
    } catch (err) {
      pausedUntil = clock.monotonic() + PAUSE_MS;
      logger.warn({ err }, messageOf(err));
    } finally {
      fetching = undefined;
    }
  }

  return async (header, token) => {
    const isNew = known !== undefined && !known.ids.has(header.kid);
    const isStale = known === undefined || clock.monotonic() - known.at > FRESH_MS;
    if ((isNew || isStale) && clock.monotonic() >= pausedUntil) {
      if (isNew) pausedUntil = clock.monotonic() + PAUSE_MS;
      fetching ??= refresh();
    }
    if (isNew || isStale) await fetching;
    if (known && clock.monotonic() - known.at < USABLE_MS) return known.find(header, token);
    throw new PropylonError(
      "keys_unreachable",
      "Cloudflare Access's signing keys cannot be read, so this sign-in cannot be checked. Try again shortly.",
    );
  };
}

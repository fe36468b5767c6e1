import { timingSafeEqual } from "node:crypto";
import type Provider from "oidc-provider";
import { type Adapter, type AdapterPayload, type Configuration, errors } from "oidc-provider";
import type { Tx } from "../../audit/run-changes.ts";
import type { OauthSettings } from "../../config/schema/sign-in.ts";
import { hashOf } from "../../identity/credential.ts";
import { isLoopback } from "../../lib/net/loopback.ts";
import { DAY_MS } from "../../lib/text/time.ts";
import { GRANT_TYPES } from "./discovery.ts";
import { findRecord, type OauthParts, saveRecord, UNKEPT } from "./records.ts";

/** How long a registration waits for its consent, and for how much of that nothing can push it out. */
const WAITS_MS = 30 * DAY_MS;
const SAFE_MS = 10 * 60_000;
const MAX_REGISTRATION = 8192;

/** All that we take from a client's description of itself. */
const HEEDED =
  /^(client_(id|id_issued_at|secret|secret_expires_at|name)|redirect_uris|token_endpoint_auth_method(s_supported)?)$/;

function mayReceiveCodes(uri: unknown, { redirect_schemes }: OauthSettings): boolean {
  const url = typeof uri === "string" && !uri.includes("#") && URL.canParse(uri) ? new URL(uri) : undefined;
  // In `https://claude.ai@evil.example/` the first name is bait for whoever reads the consent page.
  if (!url || url.username || url.password) return false;
  if (url.protocol === "http:") return isLoopback(url.hostname);
  return url.protocol === "https:" || redirect_schemes.includes(url.protocol.slice(0, -1));
}

/** Real clients ask for scopes, grants and features that we lack. RFC 7591 lets a server answer with what it does instead. */
export const clientMetadata = (oauth: OauthSettings): Configuration["extraClientMetadata"] => ({
  properties: ["redirect_uris"],
  validator(ctx, _key, uris, metadata) {
    for (const key of Object.keys(metadata))
      if (!HEEDED.test(key) || metadata[key] === null || metadata[key] === "") delete metadata[key];
    // Only a native client may mix app schemes with https, and use any loopback port.
    Object.assign(metadata, { application_type: "native", grant_types: GRANT_TYPES, response_types: ["code"] });
    if (ctx?.oidc.route !== "registration" || !Array.isArray(uris)) return;
    if (!uris.every((uri) => mayReceiveCodes(uri, oauth)))
      throw new errors.InvalidClientMetadata(
        "redirect_uris must be https, loopback, or of a scheme in oauth.redirect_schemes",
      );
    if (JSON.stringify(metadata).length > MAX_REGISTRATION)
      throw new errors.InvalidClientMetadata(`a registration may hold ${MAX_REGISTRATION} characters`);
  },
});

/** Teaches the provider's clients that their secrets are hashed, and where codes may go. */
export function amendClients({ Client: { prototype } }: Provider, oauth: OauthSettings): void {
  const isRegistered = prototype.redirectUriAllowed;
  prototype.redirectUriAllowed = function (uri) {
    const fixed = oauth.clients.get(this.clientId);
    // hermes-mcp's contract: its client names any address, and a code is worth nothing without the secret.
    return mayReceiveCodes(uri, oauth) && ((fixed && !fixed.redirect_uris) || isRegistered.call(this, uri));
  };
  prototype.compareClientSecret = function (secret) {
    return timingSafeEqual(Buffer.from(hashOf(secret)), Buffer.from(this.clientSecret ?? ""));
  };
}

const waiting = (db: Tx["db"]) =>
  db.selectFrom("oauth_records").where("model", "=", "Client").where("expires_at", "is not", null);

/** Static clients from the settings, and self-registered ones from the database. */
export function clientAdapter({ store, log, clock }: OauthParts, oauth: OauthSettings): Adapter {
  /** The registrations that must go to make room for one more. It throws when they are too young to. */
  async function displaced(db: Tx["db"]): Promise<string[]> {
    const { count } = await waiting(db)
      .select((row) => row.fn.countAll<number>().as("count"))
      .executeTakeFirstOrThrow();
    const excess = Number(count) + 1 - oauth.max_registrations;
    if (excess <= 0) return [];
    const old = await waiting(db)
      .select("hash")
      .where("expires_at", "<=", clock.now() + WAITS_MS - SAFE_MS)
      .orderBy("expires_at")
      .limit(excess)
      .execute();
    if (old.length === excess) return old.map(({ hash }) => hash);
    const why = `${oauth.max_registrations} clients are waiting for consent (oauth.max_registrations). Try again in ten minutes.`;
    throw Object.assign(new errors.TemporarilyUnavailable(why), { status: 429, statusCode: 429 });
  }

  return {
    ...UNKEPT,

    async find(id): Promise<AdapterPayload | undefined> {
      const fixed = oauth.clients.get(id);
      if (!fixed) return (await findRecord(store.read, "Client", id, clock.now()))?.payload;
      return {
        client_id: id,
        client_name: id,
        client_secret: hashOf(fixed.secret),
        token_endpoint_auth_method: "client_secret_post",
        // The provider wants at least one. `amendClients` admits the others.
        redirect_uris: fixed.redirect_uris ?? ["http://localhost/"],
      };
    },

    async upsert(id, { client_secret, ...metadata }) {
      const payload = { ...metadata, client_secret: client_secret && hashOf(client_secret) };
      // Asked first outside the commit, so that a flood against a full list never queues for the writer.
      await displaced(store.read);
      await log.commit(async (tx) => {
        for (const hash of await displaced(tx.db))
          await tx.db.deleteFrom("oauth_records").where("model", "=", "Client").where("hash", "=", hash).execute();
        await saveRecord(tx, "Client", id, payload, clock.now() + WAITS_MS);
      });
    },
  };
}

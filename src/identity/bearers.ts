import { createHmac } from "node:crypto";
import type { Context } from "../context.ts";
import { type Operator, PropylonError } from "../core/index.ts";
import { prepared } from "../store/prepared.ts";
import type { Tables } from "../store/tables.ts";
import type { Credential, Side, SignInRejection } from "./credential.ts";
import { hashOf, indexSettings, newCredentialId, newSecret, OAUTH_TOKEN_LENGTH, resourceOf } from "./credential.ts";
import { issue, revoke } from "./issued.ts";
import { type LastUse, refusalOf } from "./last-use.ts";

/** Lets people and secret scanners tell what a leaked token is. */
const PREFIX = "propylon_";

type Row = Tables["credentials"];
type Uses = ReadonlyMap<string, number>;

/** `orphaned`: the settings no longer hold its caller, operator or OAuth client. */
export type CredentialState = "active" | "revoked" | "expired" | "orphaned";

export interface ListedCredential extends Credential {
  readonly kind: "settings" | Row["kind"];
  readonly state: CredentialState;
  readonly name: string | null;
  readonly createdAt: number | null;
  readonly createdBy: string | null;
  readonly expiresAt: number | null;
  readonly lastUsedAt: number | null;
  readonly lastRefusedAt: number | null;
}

export interface TokenRequest {
  readonly side: Side;
  readonly holder: string;
  readonly name: string | null;
  readonly lifeMs: number | null;
  /** The same request with the same id gives the same token, for `retry_seconds`. */
  readonly requestId?: string;
}

const UNKNOWN: SignInRejection = { reason: "unknown_token", message: "This token is not known here.", guess: true };
const ENDED: Record<Exclude<CredentialState, "active">, SignInRejection> = {
  revoked: { reason: "token_revoked", message: "This token was revoked. Ask an admin for a new one." },
  expired: { reason: "token_expired", message: "This token has expired." },
  orphaned: { reason: "token_orphaned", message: "The settings no longer hold what this token was issued for." },
};

const selectToken = prepared((db, hash: string) =>
  db.selectFrom("credentials").selectAll().where("token_hash", "=", hash),
);
const selectAccessToken = prepared((db, hash: string) =>
  db
    .selectFrom("oauth_records as token")
    .innerJoin("credentials", "credentials.id", "token.grant_id")
    .selectAll("credentials")
    .select(["token.payload", "token.expires_at as token_expires_at"])
    .where("token.model", "=", "AccessToken")
    .where("token.hash", "=", hash),
);

const usesOf = (id: string, uses: Uses) => ({
  lastUsedAt: uses.get(id) ?? null,
  lastRefusedAt: uses.get(refusalOf(id)) ?? null,
});

export type Credentials = ReturnType<typeof createCredentials>;

/** Every bearer: those in the settings, those from `tokens create`, and OAuth's. */
export function createCredentials(context: Context, lastUse: LastUse) {
  const { settings, keys, store, log, clock } = context;
  const configured = indexSettings(context);
  const rows = () => store.read.selectFrom("credentials").selectAll();
  const rowOf = (id: string) => rows().where("id", "=", id).executeTakeFirst();
  const exists = (side: Side, holder: string) => settings.current[`${side}s`].has(holder);

  function stateOf(row: Row): CredentialState {
    if (row.revoked_at !== null) return "revoked";
    if (row.expires_at !== null && row.expires_at <= clock.now()) return "expired";
    if (!exists(row.side, row.holder)) return "orphaned";
    if (row.kind === "oauth" && !settings.current.oauth) return "orphaned";
    return row.client_print === null || configured().livePrints.has(row.client_print) ? "active" : "orphaned";
  }

  function judge(row: Row | undefined): Credential | SignInRejection {
    if (!row) return UNKNOWN;
    const state = stateOf(row);
    return state === "active" ? row : { ...ENDED[state], credential: row };
  }

  async function findAccessToken(hash: string): Promise<Credential | SignInRejection> {
    const [row] = (await selectAccessToken(store.read, hash)).rows;
    // An OAuth client refreshes only on a 401, so one whose token was swept away must never be throttled.
    if (!row) return { ...UNKNOWN, guess: false };
    // First, or an hour after its grant was revoked a token would pass for one that only needs refreshing.
    if (row.revoked_at !== null) return judge(row);
    if ((row.token_expires_at ?? 0) <= clock.now()) return { ...ENDED.expired, credential: row };
    if (JSON.parse(row.payload).aud === resourceOf(settings.current)) return judge(row);
    return { reason: "wrong_audience", message: "This token was issued for another address.", credential: row };
  }

  const listed = (row: Row, uses: Uses): ListedCredential => ({
    id: row.id,
    kind: row.kind,
    state: stateOf(row),
    side: row.side,
    holder: row.holder,
    name: JSON.parse(row.name),
    createdAt: row.created_at,
    createdBy: row.created_by,
    expiresAt: row.expires_at,
    ...usesOf(row.id, uses),
  });

  return {
    /** What was issued is read from the database at each use. A cache would let a revoked token live on in another replica. */
    async find(token: string): Promise<Credential | SignInRejection> {
      const hash = hashOf(token);
      const fromSettings = configured().byHash.get(hash);
      if (fromSettings) return fromSettings;
      if (token.startsWith(PREFIX)) return judge((await selectToken(store.read, hash)).rows[0]);
      return settings.current.oauth && token.length === OAUTH_TOKEN_LENGTH ? findAccessToken(hash) : UNKNOWN;
    },

    async isActive(id: string): Promise<boolean> {
      return configured().byId.has(id) || "id" in judge(await rowOf(id));
    },

    /** Why an issued token or a grant no longer works. Undefined for one that does, or that was never issued. */
    async whyEnded(id: string): Promise<SignInRejection | undefined> {
      const row = await rowOf(id);
      const judged = row && judge(row);
      return judged && "reason" in judged ? judged : undefined;
    },

    /** The fingerprint that ties a grant to a static client's present settings. Null for any other client. */
    clientPrint: (clientId: string) => configured().clientPrints.get(clientId) ?? null,

    async list(): Promise<ListedCredential[]> {
      const [issued, uses] = await Promise.all([rows().orderBy("created_at").orderBy("id").execute(), lastUse.all()]);
      const unknowable = { name: null, createdAt: null, createdBy: null, expiresAt: null };
      return [
        ...[...configured().byId.values()].map((credential) => ({
          ...credential,
          ...unknowable,
          kind: "settings" as const,
          state: "active" as const,
          ...usesOf(credential.id, uses),
        })),
        ...issued.map((row) => listed(row, uses)),
      ];
    },

    async create({ side, holder, name, lifeMs, requestId }: TokenRequest, by: Operator) {
      if (!exists(side, holder))
        throw new PropylonError("not_found", `There is no ${side} "${holder}" in the settings. No token was made.`);
      // Only a token's hash is stored, so one that may have to be shown again derives from its request.
      const asked = JSON.stringify([by.name, requestId, side, holder, name, lifeMs]);
      const derived = requestId && createHmac("sha256", keys.derive("issued tokens")).update(asked).digest("base64url");
      const token = PREFIX + (derived || newSecret());
      const row: Row = {
        id: newCredentialId(),
        kind: "token",
        side,
        holder,
        name: JSON.stringify(name),
        token_hash: hashOf(token),
        client_print: null,
        created_at: clock.now(),
        created_by: by.name,
        expires_at: lifeMs === null ? null : clock.now() + lifeMs,
        revoked_at: null,
      };
      const issued = await log.commit(async (tx) => {
        const [earlier] = (await selectToken(tx.db, hashOf(token))).rows;
        if (!earlier) await issue(tx, row);
        return earlier ?? row;
      });
      if (
        stateOf(issued) !== "active" ||
        Math.abs(clock.now() - issued.created_at) > settings.current.limits.retry_seconds * 1000
      )
        throw new PropylonError("conflict", `This request already issued the token ${issued.id}. No token was made.`);
      return { token, credential: listed(issued, new Map()) };
    },

    async revoke(id: string, by: Operator): Promise<ListedCredential> {
      const fromSettings = configured().byId.get(id);
      if (fromSettings) {
        const path = `${fromSettings.side}s.${fromSettings.holder}.token`;
        throw new PropylonError(
          "conflict",
          `This token still works, since it is in the settings. Remove or change ${path}, and run \`propylon reload\`.`,
        );
      }
      const row = /^[0-9a-f]+$/.test(id) ? await rowOf(id) : undefined;
      if (!row) throw new PropylonError("not_found", "No credential has this id. `propylon tokens list` shows them.");
      await log.commit((tx) => revoke(tx, id, clock.now(), { operator: by.name }));
      return { ...listed(row, await lastUse.all()), state: "revoked" };
    },
  };
}

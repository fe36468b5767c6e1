import Provider, { type Adapter, type AdapterPayload, errors } from "oidc-provider";
import type { Tx } from "../../audit/run-changes.ts";
import type { OauthSettings } from "../../config/schema/sign-in.ts";
import { issue, revoke } from "../../identity/issued.ts";
import { deleteRecord, findRecord, type OauthParts, saveRecord, UNKEPT, updateRecord } from "./records.ts";

export const CODE_SECONDS = 60;

/** What we keep beside the provider's own fields of a grant, for its row in the list of credentials. */
interface Provenance {
  readonly name: string;
  readonly operator: string | null;
  readonly clientPrint: string | null;
}

type StoredGrant = AdapterPayload & Provenance & { readonly accountId: string; readonly clientId: string };

/**
 * Grants and their tokens. A grant becomes a credential when its code is redeemed, and no sooner: anyone who knows a
 * static client's id can have codes made, and those must leave nothing behind. It then lasts as long as its newest token.
 */
export function createGrants({ store, log, clock, identity }: OauthParts, oauth: OauthSettings) {
  async function keepAlive(tx: Tx, id: string, until: number): Promise<void> {
    const grant = (await findRecord(tx.db, "Grant", id, clock.now()))?.payload as StoredGrant | undefined;
    if (!grant) throw new errors.InvalidGrant("the grant has ended");
    const known = await tx.db.selectFrom("credentials").select("expires_at").where("id", "=", id).executeTakeFirst();
    const expires_at = Math.max(until, known?.expires_at ?? 0);
    await updateRecord(tx, "Grant", id).set({ expires_at, consumed_at: clock.now() }).execute();
    if (known) return void (await tx.db.updateTable("credentials").set({ expires_at }).where("id", "=", id).execute());
    await issue(tx, {
      id,
      kind: "oauth",
      side: "caller",
      holder: grant.accountId,
      name: JSON.stringify(grant.name),
      token_hash: null,
      client_print: grant.clientPrint,
      created_at: clock.now(),
      created_by: grant.operator,
      expires_at,
      revoked_at: null,
    });
  }

  const grantAdapter: Adapter = {
    ...UNKEPT,

    async find(id) {
      const found = await findRecord(store.read, "Grant", id, clock.now());
      const ended = await identity.credentials.whyEnded(id);
      // A client whose grant was revoked goes on to try its refresh token, and that is an attempt too.
      if (ended && Provider.ctx?.oidc.route === "token") await identity.failures.refuse(Provider.ctx.req, ended);
      return found && !ended ? { ...found.payload, jti: id } : undefined;
    },

    async destroy(id) {
      const reason = Provider.ctx?.oidc.route === "revocation" ? "client_signed_out" : "replayed";
      await log.commit(async (tx) => {
        await deleteRecord(tx, "Grant", id);
        await revoke(tx, id, clock.now(), { reason });
      });
    },
  };

  /** Codes, access tokens and refresh tokens. They need no `destroy`: each is worthless once its grant is gone. */
  function tokenAdapter(model: string): Adapter {
    const isCode = model === "AuthorizationCode";
    // Two tabs or processes of one client refresh at the same moment, and neither is a thief.
    const graceMs = isCode ? 0 : oauth.refresh_grace_seconds * 1000;
    return {
      ...UNKEPT,

      upsert: (id, payload, seconds) =>
        log.commit(async (tx) => {
          const expiresAt = clock.now() + (seconds ?? 0) * 1000;
          await tx.db.deleteFrom("oauth_records").where("expires_at", "<=", clock.now()).execute();
          await saveRecord(tx, model, id, payload, expiresAt);
          if (!isCode) await keepAlive(tx, payload.grantId ?? "", expiresAt);
        }),

      async find(id) {
        const found = await findRecord(store.read, model, id, clock.now());
        if (!found) return undefined;
        const consumed = found.consumedAt !== null && found.consumedAt + graceMs <= clock.now();
        return { ...found.payload, jti: id, consumed };
      },

      async consume(id) {
        const { numUpdatedRows } = await log.commit((tx) =>
          updateRecord(tx, model, id)
            .set({ consumed_at: clock.now() })
            .where("consumed_at", "is", null)
            .executeTakeFirst(),
        );
        // The provider looks and consumes in two steps, and two requests can both get past the first.
        if (isCode && numUpdatedRows === 0n) throw new errors.InvalidGrant("the code was used already");
      },
    };
  }

  return {
    grantAdapter,
    tokenAdapter,

    /** Stores a grant for as long as its code can be redeemed. */
    async open(id: string, grant: StoredGrant): Promise<void> {
      await log.commit(async (tx) => {
        await saveRecord(tx, "Grant", id, grant, clock.now() + 2 * CODE_SECONDS * 1000);
        if (grant.operator === null) return;
        // A client that an admin has let in keeps its registration, and no longer counts against the cap.
        await updateRecord(tx, "Client", grant.clientId).set({ expires_at: null }).execute();
        const content = { client_id: grant.clientId, name: grant.name };
        tx.record({
          event: "oauth.consented",
          operator: grant.operator,
          caller: grant.accountId,
          credential: id,
          content,
        });
      });
    },
  };
}

export type Grants = ReturnType<typeof createGrants>;

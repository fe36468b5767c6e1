import type { Adapter, AdapterPayload } from "oidc-provider";
import type { Tx } from "../../audit/run-changes.ts";
import type { Context } from "../../context.ts";
import type { IdentityService } from "../../identity/create-identity.ts";
import { hashOf } from "../../identity/credential.ts";
import type { Db } from "../../store/store.ts";

export interface OauthParts extends Context {
  readonly identity: IdentityService;
  /** Fetches clients' metadata documents. Unset, from public addresses only. */
  readonly fetchDocument?: (url: string) => Promise<Response>;
}

const nothing = async () => undefined;

/** The adapter of a model that is never stored, and the base of the others. */
export const UNKEPT: Adapter = {
  upsert: nothing,
  find: nothing,
  findByUid: nothing,
  findByUserCode: nothing,
  consume: nothing,
  destroy: nothing,
  revokeByGrantId: nothing,
};

export async function findRecord(db: Db, model: string, id: string, now: number) {
  const row = await db
    .selectFrom("oauth_records")
    .selectAll()
    .where("model", "=", model)
    .where("hash", "=", hashOf(id))
    .executeTakeFirst();
  if (!row || (row.expires_at ?? Infinity) <= now) return undefined;
  return { payload: JSON.parse(row.payload) as AdapterPayload, consumedAt: row.consumed_at };
}

/** Leaves `jti` out of what is stored, because it is the token itself. */
export async function saveRecord(
  { db }: Tx,
  model: string,
  id: string,
  { jti: _, ...payload }: AdapterPayload,
  expiresAt: number,
): Promise<void> {
  await db
    .insertInto("oauth_records")
    .values({
      model,
      hash: hashOf(id),
      payload: JSON.stringify(payload),
      grant_id: payload.grantId ?? null,
      expires_at: expiresAt,
    })
    .execute();
}

export function updateRecord({ db }: Tx, model: string, id: string) {
  return db.updateTable("oauth_records").where("model", "=", model).where("hash", "=", hashOf(id));
}

export async function deleteRecord({ db }: Tx, model: string, id: string): Promise<void> {
  await db.deleteFrom("oauth_records").where("model", "=", model).where("hash", "=", hashOf(id)).execute();
}

import { type KeyObject, sign } from "node:crypto";
import canonicalize from "canonicalize";
import type { Keys } from "../../config/keys.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { keyPairFrom } from "../../lib/crypto/ed25519.ts";
import { type Account, type Homeserver, MatrixError, passwordProof } from "./homeserver.ts";

const IDENTITIES = 16;

/** The private halves of an account's three cross-signing keys. */
export type Seeds = Readonly<Record<"master" | "self_signing" | "user_signing", Buffer>>;

/**
 * Derived and not drawn, so that Propylon keeps its identity on a new device and nobody's client raises an alarm.
 * There are spares because Synapse never takes back a key that has once been replaced.
 */
export function identitiesFrom(keys: Keys): Seeds[] {
  return Array.from({ length: IDENTITIES }, (_, number) => ({
    master: keys.derive(`matrix master key ${number}`),
    self_signing: keys.derive(`matrix self-signing key ${number}`),
    user_signing: keys.derive(`matrix user-signing key ${number}`),
  }));
}

export const unpadded = (bytes: Buffer) => bytes.toString("base64").replace(/=+$/, "");

export interface CrossSigningKey {
  readonly keys: Readonly<Record<string, string>>;
}

/** An identity with several keys has none: we might compare one with the pin while the library trusts another. */
export function soleKey(identity: CrossSigningKey | undefined): string | undefined {
  const keys = Object.values(identity?.keys ?? {});
  return keys.length === 1 ? keys[0] : undefined;
}

/** The master key that the homeserver shows for this account. */
export async function publishedKey(server: Homeserver, user: string): Promise<string | undefined> {
  const { master_keys } = await server<{ master_keys?: Record<string, CrossSigningKey> }>("POST", "/keys/query", {
    device_keys: { [user]: [] },
  });
  return soleKey(master_keys?.[user]);
}

/** Returns the one of `ours` that is the account's identity, after making it so in place of any other. */
export async function claimIdentity(server: Homeserver, account: Account, ours: readonly Seeds[]): Promise<Seeds> {
  const published = await publishedKey(server, account.user);
  const current = ours.find(({ master }) => keyPair(master).publicKey === published);
  if (current) return current;

  let refusal: unknown;
  for (const seeds of ours) {
    try {
      await publish(server, account, seeds);
      return seeds;
    } catch (error) {
      if (!(error instanceof MatrixError)) throw error;
      refusal = error;
      if (error.status !== 500) break;
    }
  }
  const advice = "Use an account that no other client has set up.";
  throw new PropylonError("failed", `Cannot set the identity of ${account.user}. ${advice} ${messageOf(refusal)}`);
}

async function publish(server: Homeserver, account: Account, seeds: Seeds): Promise<void> {
  const { user } = account;
  const master = keyPair(seeds.master);
  const signedKey = (usage: keyof Seeds) => {
    const { publicKey } = keyPair(seeds[usage]);
    const key = { user_id: user, usage: [usage], keys: { [`ed25519:${publicKey}`]: publicKey } };
    const signature = unpadded(sign(null, Buffer.from(canonicalize(key) ?? ""), master.privateKey));
    return { ...key, signatures: { [user]: { [`ed25519:${master.publicKey}`]: signature } } };
  };
  const upload = (auth?: object) =>
    server("POST", "/keys/device_signing/upload", {
      master_key: signedKey("master"),
      self_signing_key: signedKey("self_signing"),
      user_signing_key: signedKey("user_signing"),
      auth,
    });

  try {
    await upload();
  } catch (error) {
    // Replacing an identity takes the password again.
    if (!(error instanceof MatrixError && error.body.session)) throw error;
    await upload({ ...passwordProof(account), session: error.body.session });
  }
}

function keyPair(seed: Buffer): { privateKey: KeyObject; publicKey: string } {
  const { privateKey, publicKey } = keyPairFrom(seed);
  return { privateKey, publicKey: unpadded(publicKey) };
}

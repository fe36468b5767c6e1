// Signed notes with Ed25519 keys, as c2sp.org/signed-note and Go's sumdb/note have them.

import { hash, type KeyObject, sign, verify } from "node:crypto";
import { PropylonError } from "../core/index.ts";
import { keyPairFrom, publicKeyFrom } from "../lib/crypto/ed25519.ts";

const ED25519 = Buffer.of(1);
const KEY_ID_BYTES = 4;
const SIGNATURE_BYTES = 64;

export interface Verifier {
  readonly name: string;
  readonly keyId: Buffer;
  readonly publicKey: KeyObject;
}

export interface Signer {
  /** `name+keyID+publicKey`: all that a stranger needs. */
  readonly verifierKey: string;
  /** `text` ends with a newline. */
  sign(text: string): string;
}

const keyIdOf = (name: string, key: Buffer) =>
  hash("sha256", Buffer.concat([Buffer.from(`${name}\n`), key]), "buffer").subarray(0, KEY_ID_BYTES);

/** Node's decoder skips what it cannot read, which would let many texts pass for one. */
function fromBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? bytes : undefined;
}

export function createSigner(name: string, seed: Buffer): Signer {
  const { privateKey, publicKey } = keyPairFrom(seed);
  const key = Buffer.concat([ED25519, publicKey]);
  const keyId = keyIdOf(name, key);
  return {
    verifierKey: `${name}+${keyId.toString("hex")}+${key.toString("base64")}`,
    sign(text) {
      const signature = Buffer.concat([keyId, sign(null, Buffer.from(text), privateKey)]);
      return `${text}\n— ${name} ${signature.toString("base64")}\n`;
    },
  };
}

export function parseVerifierKey(text: string): Verifier {
  const [, name = "", id, encoded = ""] = /^([^\s+]+)\+([0-9a-f]{8})\+(\S+)$/.exec(text) ?? [];
  const key = fromBase64(encoded);
  if (key?.length !== 33 || key[0] !== ED25519[0] || keyIdOf(name, key).toString("hex") !== id) {
    throw new PropylonError(
      "invalid",
      "That is not a verifier key, or not all of one. `propylon audit key` prints it, as NAME+ID+KEY.",
    );
  }
  return { name, keyId: keyIdOf(name, key), publicKey: publicKeyFrom(key.subarray(1)) };
}

/** The note's text, if this key signed it. Others' signatures, such as a witness's, are passed over. */
export function openNote(note: string, verifier: Verifier): string | undefined {
  const blank = note.lastIndexOf("\n\n");
  if (blank === -1 || !note.endsWith("\n") || !note.isWellFormed()) return undefined;
  const text = note.slice(0, blank + 1);
  let signed = false;
  for (const line of note.slice(blank + 2, -1).split("\n")) {
    const [, name, encoded] = /^— ([^\s+]+) (\S+)$/.exec(line) ?? [];
    const signature = encoded === undefined ? undefined : fromBase64(encoded);
    if (!signature) return undefined;
    if (name !== verifier.name || !signature.subarray(0, KEY_ID_BYTES).equals(verifier.keyId)) continue;
    if (!verify(null, Buffer.from(text), verifier.publicKey, signature.subarray(KEY_ID_BYTES))) return undefined;
    signed = true;
  }
  return signed ? text : undefined;
}

/** Whether the note has a whole signature under this key's id, be it sound or not. */
export function claimsKey(note: string, { keyId }: Verifier): boolean {
  return Array.from(note.matchAll(/^— \S+ (\S+)$/gm), ([, encoded = ""]) => fromBase64(encoded)).some(
    (bytes) => bytes?.length === KEY_ID_BYTES + SIGNATURE_BYTES && bytes.subarray(0, KEY_ID_BYTES).equals(keyId),
  );
}

import { createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";

// Node takes a raw Ed25519 key only inside its DER wrapping (RFC 8410), which is the same for every key.
const PRIVATE_DER = Buffer.from("302e020100300506032b657004220420", "hex");
const PUBLIC_DER = Buffer.from("302a300506032b6570032100", "hex");

/** The pair that 32 secret bytes stand for. Its public half is raw: 32 bytes too. */
export function keyPairFrom(seed: Buffer): { privateKey: KeyObject; publicKey: Buffer } {
  const privateKey = createPrivateKey({ key: Buffer.concat([PRIVATE_DER, seed]), format: "der", type: "pkcs8" });
  const wrapped = createPublicKey(privateKey).export({ format: "der", type: "spki" });
  return { privateKey, publicKey: wrapped.subarray(PUBLIC_DER.length) };
}

export function publicKeyFrom(raw: Buffer): KeyObject {
  return createPublicKey({ key: Buffer.concat([PUBLIC_DER, raw]), format: "der", type: "spki" });
}

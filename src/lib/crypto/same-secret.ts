import { hash, timingSafeEqual } from "node:crypto";

const digestOf = (secret: string) => hash("sha256", secret, "buffer");

/** Compares digests in constant time, so that the wait for an answer tells nothing of a secret, not even its length. */
export function isSameSecret(one: string, other: string): boolean {
  return timingSafeEqual(digestOf(one), digestOf(other));
}

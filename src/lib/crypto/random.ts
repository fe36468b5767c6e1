import { randomBytes } from "node:crypto";

const POOL_BYTES = 4096;

let pool = Buffer.alloc(0);
let used = 0;

/** `randomBytes` for the ids and salts of every call, drawn in bulk. Not for secrets: the bytes share a buffer. */
export function drawRandom(size: number): Buffer {
  if (used + size > pool.length) {
    pool = randomBytes(Math.max(size, POOL_BYTES));
    used = 0;
  }
  used += size;
  return pool.subarray(used - size, used);
}

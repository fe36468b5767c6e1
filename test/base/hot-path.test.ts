import { expect, test } from "vitest";
import { drawRandom } from "../../src/lib/crypto/random.ts";
import { merge } from "../../src/lib/merge.ts";

test("merging keeps a key named __proto__ as data, as a spread does", () => {
  const outside = JSON.parse('{"__proto__":{"admin":true},"name":"theirs"}');
  const merged = merge(outside, { name: "ours" });
  expect(JSON.stringify(merged)).toBe('{"__proto__":{"admin":true},"name":"ours"}');
  expect(merged.admin).toBeUndefined();
});

test("bytes that were drawn are never drawn again, nor changed by later draws", () => {
  const drawn = Array.from({ length: 2000 }, () => drawRandom(16)).map((bytes) => bytes.toString("hex"));
  expect(new Set(drawn).size).toBe(2000);
  expect(drawn.every((hex) => hex.length === 32)).toBe(true);
});

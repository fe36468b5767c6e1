import { expect, test } from "vitest";
import { drawRandom } from "../../src/lib/crypto/random.ts";
import { merge } from "../../src/lib/merge.ts";
import { startGateway } from "../support/gateway.ts";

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

test("a gateway that calls nothing over HTTP does not load the HTTP client, which is its largest library", async () => {
  const report = `import { createRequire } from "node:module";
    process.on("exit", () => console.log(Object.keys(createRequire("/").cache).join(" ")));`;
  const gateway = await startGateway(
    {},
    { nodeArgs: ["--import", `data:text/javascript,${encodeURIComponent(report)}`] },
  );

  await gateway.stop();

  await expect.poll(() => gateway.stdout).toContain("node_modules/pino/");
  expect(gateway.stdout).not.toContain("node_modules/undici/");
});

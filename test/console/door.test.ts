import { getGlobalDispatcher } from "undici";
import { beforeAll, expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";

let gateway;
beforeAll(async () => {
  gateway = await startGateway();
});

test("the console and all that it loads come from the gateway, under a strict policy", async () => {
  const page = await fetch(gateway.url);
  const policy = page.headers.get("content-security-policy");
  expect(policy).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|data:|\*/);

  const paths = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map((match) => match[1]);
  expect(paths.length).toBeGreaterThan(2);
  for (const path of paths) {
    expect(path).toMatch(/^\/assets\//);
    const asset = await fetch(gateway.url + path);
    expect([asset.status, asset.headers.get("cache-control")]).toEqual([200, expect.stringContaining("immutable")]);
  }
});

test.each(["/assets/../../cli/main.js", "/assets/..%2f..%2fcli%2fmain.js", "/assets/absent.js", "/assets/"])(
  "%s is not served",
  async (path) => {
    const { statusCode, body } = await getGlobalDispatcher().request({ origin: gateway.url, path, method: "GET" });
    await body.dump();
    expect(statusCode).toBe(404);
  },
);

test("an MCP client that was given the bare address is pointed to /mcp", async () => {
  expect(await (await fetch(gateway.url, { method: "POST", body: "{}" })).text()).toContain("/mcp");
});

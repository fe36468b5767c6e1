import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { isPublicAddress } from "../../src/lib/net/addresses.ts";
import { createPublicFetch } from "../../src/lib/net/public-fetch.ts";
import { startSignInServer } from "../identity/sign-in-server.ts";
import { listenOnLoopback } from "../support/scratch.ts";
import { CALLBACK, flowAt } from "./flow.ts";

const client = { client_id: "https://app.example/client.json" };
const document = { ...client, client_name: "Notes", redirect_uris: [CALLBACK], token_endpoint_auth_method: "none" };
const describedBy = async (fields) =>
  flowAt(
    await startSignInServer({ oauth: {} }, { fetchDocument: async () => Response.json({ ...document, ...fields }) }),
  );

async function documentServer(answer) {
  const seen = { connections: 0, port: "", url: "" };
  const server = createServer(answer).on("connection", () => seen.connections++);
  seen.url = await listenOnLoopback(server);
  return Object.assign(seen, { port: new URL(seen.url).port });
}

describe("a client whose id is its metadata document", () => {
  test.each([
    ["is public", {}],
    [
      "prefers a key but can do without",
      {
        token_endpoint_auth_method: "private_key_jwt",
        token_endpoint_auth_methods_supported: ["none", "private_key_jwt"],
        jwks_uri: "https://app.example/jwks",
      },
    ],
    [
      "lists grants and scopes that we lack",
      { grant_types: ["authorization_code", "urn:ietf:params:oauth:grant-type:jwt-bearer"], scope: "a b" },
    ],
  ])("gets tokens after consent when it %s", async (_, fields) => {
    const flow = await describedBy(fields);
    expect((await flow.authorize(client)).body).toContain("As described by <strong>app.example</strong>");
    expect((await flow.refresh(client, (await flow.tokens(client)).refresh_token)).status).toBe(200);
  });

  test.each([
    ["names another id", { client_id: "https://claude.ai/client.json" }],
    ["lacks the redirect", { redirect_uris: ["https://app.example/other"] }],
    ["holds a secret", { client_secret: "s", token_endpoint_auth_method: "client_secret_post" }],
  ])("is refused when the document %s", async (_, fields) => {
    const answer = await (await describedBy(fields)).decide(client);
    expect([answer.status, answer.headers.get("location")]).toEqual([400, null]);
  });

  test("cannot make the gateway connect to loopback, by any spelling", async () => {
    const server = await documentServer((_, response) => response.end());
    const flow = flowAt(await startSignInServer({ oauth: {} }));
    for (const host of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
      expect((await flow.authorize({ client_id: `https://${host}:${server.port}/client.json` })).status).toBe(400);
    expect(server.connections).toBe(0);
  });
});

describe("fetching a document", () => {
  const onLoopback = (timeoutMs = 30_000) => createPublicFetch((address) => address === "127.0.0.1", timeoutMs);

  test("works from an address that may be reached, by name too", async () => {
    const { port } = await documentServer((_, response) => response.end('{"a":1}'));
    expect(await (await onLoopback()(`http://localhost:${port}/`)).json()).toEqual({ a: 1 });
  });

  test("follows no redirect", async () => {
    const behind = await documentServer((_, response) => response.end("{}"));
    const { url } = await documentServer((_, response) => response.writeHead(302, { location: behind.url }).end());
    await expect(onLoopback()(url)).rejects.toThrow("302");
    expect(behind.connections).toBe(0);
  });

  test("stops at the size limit, and at the time limit", async () => {
    const large = await documentServer((_, response) => response.write(" ".repeat(20_000)));
    await expect(onLoopback()(large.url)).rejects.toThrow(/exceeded max size/);
    const stalled = await documentServer((_, response) => response.write("{"));
    await expect(onLoopback(100)(stalled.url)).rejects.toThrow(/timeout/i);
  });
});

// These are only classified. Nothing is sent to them.
test.each([
  ...["0.0.0.0", "10.1.2.3", "100.64.0.1", "127.9.9.9", "169.254.1.1", "172.31.255.255", "192.168.0.1", "198.18.0.1"],
  ...["224.0.0.1", "255.255.255.255", "::", "::1", "::ffff:10.0.0.1", "::ffff:a00:1", "64:ff9b::a00:1", "2002:a00:1::"],
  ...["fd00::1", "fe80::1", "ff02::1", "2001:db8::1", "localhost", ""],
])("%j is not a public address", (address) => expect(isPublicAddress(address)).toBe(false));

test.each(["11.0.0.1", "100.128.0.1", "172.32.0.1", "223.255.255.1", "2600::1"])("%s is a public address", (address) =>
  expect(isPublicAddress(address)).toBe(true),
);

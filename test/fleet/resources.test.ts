import { beforeAll, expect, test } from "vitest";
import { rpcError, startUpstream } from "../support/upstream.ts";
import { grantOf, startFleet } from "./harness.ts";

const upstreams = {};
let ask;

const library = (name) => ({
  "resources/list": ({ cursor }) =>
    cursor
      ? { resources: [{ uri: "both://x", name }] }
      : { resources: [{ uri: `${name}://listed`, name }], nextCursor: "2" },
  "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: `${name}://items/{id}`, name }] }),
  "resources/read"({ uri }) {
    if (!uri.startsWith(name) && uri !== "both://x") throw rpcError(-32602, "Resource not found", { uri });
    return { contents: [{ uri, text: name }] };
  },
  "prompts/list": () => ({ prompts: [{ name: "greet" }] }),
  "prompts/get": (params) => ({ description: `${name} ${params.name}`, messages: [] }),
  "completion/complete": ({ ref }) => ({ completion: { values: [`${name} ${ref.name ?? ref.uri}`] } }),
});

beforeAll(async () => {
  upstreams.one = await startUpstream({}, { methods: library("one") });
  upstreams.two = await startUpstream({}, { methods: library("two"), revision: "2026-07-28" });
  upstreams.plain = await startUpstream({});
  const fleet = await startFleet(
    Object.fromEntries(Object.entries(upstreams).map(([name, { entry }]) => [name, entry])),
  );
  ask = async (method, params = {}, visible = () => true) => {
    const outcome = await fleet.ask({ grant: grantOf(), method, params }, visible);
    return outcome.result ?? outcome;
  };
});

test("lists are merged, with prompts under their server's prefix", async () => {
  expect((await ask("resources/list")).resources.map(({ uri }) => uri)).toEqual([
    "one://listed",
    "both://x",
    "two://listed",
  ]);
  expect(await ask("prompts/list")).toEqual({ prompts: [{ name: "one_greet" }, { name: "two_greet" }] });
  expect(await ask("resources/templates/list", {}, () => false)).toEqual({ resourceTemplates: [] });
});

test("a request goes to the server that has the thing, and to no other", async () => {
  for (const uri of ["two://listed", "two://items/7"])
    expect(await ask("resources/read", { uri })).toEqual({ contents: [{ uri, text: "two" }] });
  expect(upstreams.one.requests.filter(({ method }) => method === "resources/read")).toEqual([]);
  expect((await ask("resources/read", { uri: "two://linked-from-a-result" })).contents[0].text).toBe("two");
  expect((await ask("prompts/get", { name: "two_greet" })).description).toBe("two greet");
  const complete = async (ref) => (await ask("completion/complete", { ref })).completion.values;
  expect(await complete({ type: "ref/prompt", name: "one_greet" })).toEqual(["one greet"]);
  expect(await complete({ type: "ref/resource", uri: "two://items/{id}" })).toEqual(["two two://items/{id}"]);
});

test("a server that the caller may not see is never asked", async () => {
  const before = upstreams.two.requests.length;
  const onlyOne = (server) => server === "one";
  const missing = { kind: "rejected", error: { code: -32602 } };
  expect(await ask("resources/read", { uri: "two://listed" }, onlyOne)).toMatchObject(missing);
  expect(await ask("prompts/get", { name: "two_greet" }, onlyOne)).toMatchObject(missing);
  expect(upstreams.two.requests).toHaveLength(before);
});

test("a server that is down leaves the others' lists, and its own things are unavailable", async () => {
  await upstreams.one.stop();
  expect(await ask("prompts/list")).toEqual({ prompts: [{ name: "two_greet" }] });
  expect(await ask("resources/read", { uri: "one://listed" })).toMatchObject({ kind: "not_sent" });
});

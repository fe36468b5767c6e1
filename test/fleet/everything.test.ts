import { beforeAll, describe, expect, test } from "vitest";
import { CLIENTS, connectClient, connectTo } from "../support/clients.ts";
import { startGateway } from "../support/gateway.ts";
import { EVERYTHING } from "./harness.ts";

const SERVER = { command: process.execPath, args: [EVERYTHING, "stdio"], env: { COLOUR: "green" } };

/** The calls to compare, for each tool that answers without a task. */
const CALLS = {
  echo: [{ message: "héllo\n😀" }],
  "get-annotated-message": [{ messageType: "error", includeImage: true }],
  "get-resource-links": [{ count: 4 }],
  "get-resource-reference": [
    { resourceType: "Text", resourceId: 2 },
    { resourceType: "Text", resourceId: -1 },
  ],
  "get-structured-content": [{ location: "Chicago" }],
  "get-sum": [{ a: 0.1, b: 1e21 }],
  "get-tiny-image": [{}],
  "gzip-file-as-resource": [{ name: "a.gz", data: "data:text/plain,hello", outputType: "resource" }],
  // Twice each, which leaves them off.
  "toggle-simulated-logging": [{}, {}],
  "toggle-subscriber-updates": [{}, {}],
  "trigger-long-running-operation": [{ duration: 0.1, steps: 2 }],
};

/** Without the time of day, and what the new revision stamps on every result. */
function comparable({ _meta, resultType: _type, ttlMs: _ttl, cacheScope: _scope, ...result }) {
  return JSON.parse(
    JSON.stringify(result)
      .replace(/\d+:\d\d:\d\d/g, "TIME")
      .replace(/TIME.[AP]M/g, "TIME"),
  );
}

let gateway;
let direct;

beforeAll(async () => {
  direct = await connectTo("old", SERVER);
  gateway = await startGateway(
    {
      servers: { everything: { ...SERVER, prefix: "" } },
      callers: { me: { tools: ["*"], resources_from: ["everything"] } },
      rules: [{ tools: ["*"], then: "allow" }],
    },
    { env: { THE_GATEWAYS_OWN: "variable" } },
  );
});

describe.each(CLIENTS)("through the gateway, for the %s client, server-everything", (kind) => {
  async function expectSame(client, ask) {
    expect(comparable(await ask(client))).toEqual(comparable(await ask(direct)));
  }

  test("lists the same tools, and each gives the same answer", async () => {
    const client = await connectClient(kind, gateway, "me");
    const { tools } = await direct.listTools();
    const listed = (await client.listTools()).tools;
    expect(tools.map(({ name }) => name).sort()).toEqual(
      [...Object.keys(CALLS), "get-env", "simulate-research-query"].sort(),
    );
    for (const { execution: _tasks, ...tool } of tools)
      expect(listed.find(({ name }) => name === tool.name)).toMatchObject(tool);
    for (const [name, calls] of Object.entries(CALLS)) {
      for (const args of calls) await expectSame(client, (each) => each.call(name, args));
    }

    const { json: env } = await client.call("get-env");
    expect(env).toMatchObject({ COLOUR: "green", PATH: process.env.PATH });
    expect(env).not.toHaveProperty("THE_GATEWAYS_OWN");
  });

  test("has the same resources, prompts and completions", async () => {
    const client = await connectClient(kind, gateway, "me");
    const { resources } = await direct.listResources();
    const ref = { type: "ref/prompt", name: "completable-prompt" };
    for (const ask of [
      (each) => each.listResourceTemplates(),
      (each) => each.readResource({ uri: resources[0].uri }),
      (each) => each.readResource({ uri: "demo://resource/dynamic/text/3" }),
      (each) => each.listPrompts(),
      (each) => each.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
      (each) => each.complete({ ref, argument: { name: "department", value: "S" } }),
      (each) => each.listResources(),
    ]) {
      await expectSame(client, ask);
    }
  });
});

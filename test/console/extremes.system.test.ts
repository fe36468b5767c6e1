// The console with the longest, largest and most numerous things that the limits allow.
import { beforeAll, expect, test } from "vitest";
import { startGateway, tokenOf } from "../support/gateway.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { inspect, signIn, WIDTHS } from "./console.ts";

const SMALL_PHONE = { ...WIDTHS.phone, viewport: { width: 320, height: 568 } };
const TOOL = "w".repeat(50);
const ACTOR = `<b>${"a".repeat(120)}</b>`;
const CALLERS = Array.from({ length: 8 }, (_, index) => `caller_${index}`);

let gateway;

beforeAll(async () => {
  const up = await startUpstream({ [TOOL]: { run: () => "Done.", description: "x".repeat(2000) } });
  const model = await startScriptedModel();
  gateway = await startGateway({
    servers: { up: { ...up.entry, prefix: "" } },
    models: model.models({ price: "free" }),
    callers: {
      speaker: { tools: [TOOL], actors: ["*"] },
      ...Object.fromEntries(CALLERS.map((name) => [name, { models: ["default"] }])),
    },
  });
});

const request = async (args) =>
  (await gateway.call("speaker", TOOL, args, { headers: { "x-agentkeys-actor": ACTOR } })).json.approval_id;

test("long names and deep arguments stay inside the smallest phone", async () => {
  const deep = Array.from({ length: 100 }).reduce((inner) => ({ inner }), "the bottom");
  const id = await request({ ["k".repeat(200)]: `a${" ".repeat(500)}b`, script: "cd /srv\n\n\nrm -r old", deep });
  const page = await signIn(gateway, "admin", SMALL_PHONE);
  for (const path of ["inbox", `inbox/${id}`, "jobs", "audit", "fleet", "access"]) {
    await page.visit(path);
    await inspect(page, `long-${path.replace(/\/.*/, "-item")}`);
  }
});

test("a megabyte of arguments is shown to its last word", async () => {
  const id = await request({ body: `${"Some words. ".repeat(90_000)}THE END` });
  const page = await signIn(gateway, "admin", { hash: `#/inbox/${id}` });
  await page.button("Approve").waitFor();
  expect(await page.locator("pre").textContent()).toMatch(/^"(Some words\. ){90000}THE END"$/);
});

test("with only free models the charts count tokens, and gather the smallest callers", async () => {
  for (const caller of CALLERS) {
    const headers = { authorization: `Bearer ${tokenOf(caller)}`, "content-type": "application/json" };
    const body = JSON.stringify({ model: "default", messages: [{ role: "user", content: "Hello." }] });
    await (await fetch(`${gateway.agentUrl}/v1/chat/completions`, { method: "POST", headers, body })).text();
  }
  const page = await signIn(gateway, "admin", { ...WIDTHS.desktop, hash: "#/spend?days=7" });
  await page.getByRole("heading", { name: "Tokens by day" }).waitFor();
  await page.shows(/: 880, caller_0 110, .*all others 330$/);
  await inspect(page, "spend-free");
});

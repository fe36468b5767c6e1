import { startGateway, tokenOf } from "../support/gateway.ts";
import { freePort } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";

/** A gateway that has seen two reads, a denial, a model call and an unknown outcome, with a request waiting and a dead anchor. */
export async function busyGateway(caller = {}) {
  const model = await startScriptedModel();
  const pages = await startUpstream({
    search: readTool(() => "Found."),
    publish: () => "Published.",
    wipe: () => "Wiped.",
    vanish: (_args, call) => call.drop(),
  });
  const gateway = await startGateway({
    models: model.models(),
    servers: { pages: { ...pages.entry, price: { search: 0.25 } } },
    callers: { phone: { tools: ["pages_*"], models: ["default"], limits: { day_usd: 2 }, ...caller } },
    rules: [
      { tools: ["pages_wipe"], then: "deny" },
      { tools: ["pages_vanish"], then: "allow" },
    ],
    audit: { anchors: [{ url: `http://127.0.0.1:${await freePort()}` }] },
  });
  const complete = (model, headers = {}) =>
    fetch(`${gateway.agentUrl}/v1/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${tokenOf("phone")}`, "content-type": "application/json", ...headers },
      body: JSON.stringify({ model, messages: [{ role: "user", content: "Hello." }] }),
    }).then((response) => response.text());

  for (const tool of ["search", "search", "wipe", "publish", "vanish"]) await gateway.call("phone", `pages_${tool}`);
  await complete("default");
  return { gateway, pages, complete };
}

/** Each sample's value, by its name and labels. */
export async function scrape(url) {
  const text = await (await fetch(`${url}/metrics`)).text();
  return Object.fromEntries([...text.matchAll(/^([^#\n].*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));
}

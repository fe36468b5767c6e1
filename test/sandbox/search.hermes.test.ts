// Hermes's own web search, with a SearXNG on this machine.
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { listenOnLoopback } from "../support/scratch.ts";
import { startSandboxRig } from "./rig.ts";

const PAGE = { url: "https://tides.example/ostend", title: "Tides at Ostend", content: "High water is at 14:07." };

/** Decides as `search` in SearXNG's webapp.py does. `formats` is its `search.formats`, as it is shipped. */
async function startSearxng() {
  const searxng = { url: "", formats: ["html"], queries: [] };
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, searxng.url);
    const page = (status, title) =>
      response.writeHead(status, { "content-type": "text/html" }).end(`<!doctype html><title>${title}</title>`);
    const json = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const [query, asked] = [searchParams.get("q"), searchParams.get("format")];
    const format = ["csv", "json", "rss"].includes(asked) ? asked : "html";

    if (pathname !== "/search") return page(404, "Page not found");
    if (!searxng.formats.includes(format)) return page(403, "403 Forbidden");
    if (format !== "json") return page(200, "SearXNG");
    if (!query) return json(400, { error: "No query" });
    if (!/^0*[1-9]\d*$/.test(searchParams.get("pageno") ?? "1")) return json(400, { error: "Invalid pageno" });
    searxng.queries.push(query);
    const empty = { answers: [], corrections: [], infoboxes: [], suggestions: [], unresponsive_engines: [] };
    json(200, { query, results: [{ ...PAGE, engine: "tides", score: 1 }], ...empty });
  });
  searxng.url = await listenOnLoopback(server);
  return searxng;
}

test("a job searches a SearXNG that its caller's hosts name, and is not offered web_extract", async () => {
  const searxng = await startSearxng();
  const rig = await startSandboxRig({
    agent: { env: { SEARXNG_URL: searxng.url } },
    callers: { me: { tools: ["*"], hosts: [new URL(searxng.url).host] } },
  });
  const search = { name: "web_search", args: { query: "marée à Ostende & Knokke" } };
  const calls = [search, search, { name: "web_extract", args: { urls: [`${searxng.url}/tides`] } }];

  const job = await rig.run(({ results }) => {
    // Its owner switches JSON on once the first search has failed.
    if (results.length === 1) searxng.formats.push("json");
    return results.length < calls.length ? { calls: [calls[results.length]] } : "Done.";
  });

  expect(job.status).toBe("completed");
  const [withoutJson, found, extracted] = job.results;
  expect(withoutJson).toContain("SearXNG returned HTTP 403");
  for (const part of Object.values(PAGE)) expect(found).toContain(part);
  expect(searxng.queries).toEqual([search.args.query]);

  expect(job.requests[0].tools).toContain("web_search");
  // Neither as a tool, nor in the description of one.
  expect(JSON.stringify(job.requests[0].body.tools)).not.toContain("web_extract");
  expect(JSON.parse(extracted)).toMatchObject({ status: "denied", reason: "unknown_tool" });

  const connections = await rig.gateway.entries({ event: "tool.finished", tool: "network_connect" });
  expect(connections.map(({ job_id, outcome }) => [job_id, outcome])).toEqual(Array(2).fill([job.job_id, "ok"]));
});

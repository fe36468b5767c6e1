// The record as an operator and a stranger meet it: a real gateway, its /api and the command line.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { propylon, startGateway, tokenOf } from "../support/gateway.ts";
import { testDatabase } from "../support/postgres.ts";
import { scratchFolder } from "../support/scratch.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { JOB, sampleLog, verifyLogOf } from "./sample.ts";

let gateway;
let key;
let away;

beforeAll(async () => {
  const seeded = await sampleLog();
  await seeded.close();
  const upstream = await startUpstream({ list: readTool(() => "[]") });
  gateway = await startGateway(
    {
      servers: { pages: upstream.entry },
      callers: { app: { tools: ["*"] } },
      operators: { reader: { role: "auditor" } },
      audit: { anchors: [{ file: "anchors.txt" }] },
    },
    { folder: seeded.folder },
  );
  key = (await audit("key")).stdout;
  away = scratchFolder();
});

const audit = (...args) => gateway.cli(["audit", ...args], "reader");
const get = async (path) => (await gateway.api("GET", `/audit${path}`, undefined, "reader")).body;

/** On a machine with no settings, no token and no gateway. */
function verifyAway(files, args, input = "") {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(away, name), text);
  return propylon(["audit", "verify", ...args], { cwd: away, env: { HOME: away }, input });
}

test("a stranger verifies an export with the key and a checkpoint, and is told what was changed", async () => {
  const [log, note] = [(await audit("export")).stdout, (await audit("checkpoint")).stdout];
  const args = ["--key", key.trim(), "--checkpoint", "note"];

  const sound = await verifyAway({ log, note }, ["log", ...args]);
  const edited = await verifyAway({}, ["-", ...args, "--json"], log.replace('"approved"', '"denied"'));

  expect(note).toMatch(/^propylon\/\w+\n\d+\n\S{44}\n\n— propylon\/\w+ \S{92}\n$/);
  expect(sound).toMatchObject({ code: 0, stdout: `Verified: ${note.split("\n")[1]} entries, exactly as signed.\n` });
  expect(edited).toMatchObject({ code: 1, stderr: expect.stringContaining("entry 6 was changed") });
  expect(edited.json()).toMatchObject({ state: "failed" });
});

test("an export can bring its own checkpoint, and the key can be a file saved on Windows", async () => {
  const { stdout: log } = await audit("export", "--checkpoint", join(away, "own"));
  await gateway.call("app", "pages_list");
  const own = readFileSync(join(away, "own"), "utf8").replaceAll("\n", "\r\n");

  const files = { log, own, key: `\ufeff${key.trim()}\r\n` };
  const verified = await verifyAway(files, ["log", "--key", "key", "--checkpoint", "own", "--json"]);

  expect(verified.json()).toMatchObject({ state: "verified", entries: log.split("\n").length - 1, unsigned: 0 });
});

test("a receipt is one file that says who agreed, and agrees with the anchor", async () => {
  await expect.poll(() => get("")).toMatchObject({ state: "anchored", anchors: [{ anchored_at: expect.any(String) }] });
  const receipt = (await audit("receipt", JOB, "--content")).stdout;
  const anchors = join(gateway.folder, "anchors.txt");

  const { code, stdout } = await verifyAway({ receipt }, ["receipt", "--key", key, "--checkpoint", anchors]);

  expect(code).toBe(0);
  expect(stdout).toContain("ops_apply: approved by oncall");
  expect(stdout).toContain("$0.0125");
  expect(receipt).toContain("Mend the payment service");
});

test("mistakes are named, with the exit code of their kind", async () => {
  const outcomes = [
    await verifyAway({}, ["absent", "--key", key]),
    await verifyAway({ log: "{}" }, ["log", "--key", key.slice(0, -9)]),
    await audit("receipt", "no-such-job"),
  ];
  expect(outcomes).toMatchObject([
    { code: 2, stderr: expect.stringContaining("Could not read absent") },
    { code: 2, stderr: expect.stringContaining("not a verifier key") },
    { code: 1, stderr: expect.stringContaining("no job no-such-job") },
  ]);
  for (const path of ["/entries?since=yesterday", "/entries?limit=0", "/entries/-1", "/checkpoint?size=1e3"])
    expect(await get(path)).toMatchObject({ error: { code: "invalid" } });
  for (const path of [
    "/entries/999999",
    "/entries/999999/proof",
    "/checkpoint?size=999999",
    "/consistency?from=999999",
  ])
    expect(await get(path)).toMatchObject({ error: { code: "not_found" } });
});

test("entries are filtered and paged, newest first, and each can be opened", async () => {
  const first = await get("/entries?caller=phone&tool=ops_apply&event=&since=2020-01-01&limit=3");
  const second = await get(`/entries?caller=phone&tool=ops_apply&limit=3&before=${first.next}`);

  expect([first, second].map(({ items }) => items.map(({ seq }) => seq))).toEqual([[9, 7, 6], [5]]);
  expect(second.next).toBeNull();
  expect(await get("/entries?until=2020-01-01T00:00:00%2B02:00")).toEqual({ items: [], next: null });
  expect(await get("/entries?actor=%00")).toEqual({ items: [], next: null });
  expect(await get("/receipts/%00")).toMatchObject({ error: { code: "not_found" } });
  expect(await get("/entries/5")).toMatchObject({ state: "kept", content: { arguments: { incident: 42 } } });
  expect((await get("/values")).caller).toEqual(expect.arrayContaining(["laptop", "phone"]));
});

test("a formula that a client names as a tool is text in the CSV", async () => {
  await gateway.call("app", '=HYPERLINK("x")');
  const [header, row] = (await get("/export.csv?event=tool.refused")).split("\r\n");
  expect(header).toMatch(/^seq,time,event,/);
  expect(row).toContain(`,"'=HYPERLINK(""x"")",`);
});

test.each([
  ["`after`", "&after=0", {}],
  ["Last-Event-ID", "&after=999999", { "last-event-id": "0" }],
])("the feed catches up from %s, and then brings each match as it happens", async (_name, query, resume) => {
  const headers = { authorization: `Bearer ${tokenOf("reader")}`, ...resume };
  const response = await fetch(`${gateway.url}/api/audit/feed?tool=pages_list${query}`, { headers });
  const { size } = await get("");
  await gateway.call("app", "pages_list");

  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream()))
    if ((text += chunk).includes(`id: ${size}\n`)) break;

  const heard = Array.from(text.matchAll(/^event: entry\ndata: (.*)$/gm), ([, leaf]) => JSON.parse(leaf));
  expect(heard).toEqual(await gateway.entries({ tool: "pages_list" }));
});

test("two processes that append at once make one valid log", async () => {
  const settings = { callers: { app: { tools: [] } } };
  const [first, second] = [scratchFolder(), scratchFolder()];
  const shared = { data_dir: join(first, "data"), ...(await testDatabase(first)) };
  const pair = await Promise.all([first, second].map((folder) => startGateway({ ...settings, ...shared }, { folder })));

  const callOften = async (through, client) => {
    for (let call = 0; call < 25; call++) await through.call("app", `tool_${client}_${call}`);
  };
  await Promise.all([...pair, ...pair].map(callOften));

  const tools = (await pair[0].entries({ event: "tool.refused" })).map(({ tool }) => tool);
  expect([tools.length, new Set(tools).size]).toEqual([100, 100]);
  expect(await verifyLogOf(pair[1])).toMatchObject({ kind: "export", unsigned: 0 });
});

// Does the record slow down or swell as it grows? Two gateways serve one history, at a tenth of its size and whole,
// and are asked the same things in turn. Usage: node bench/audit.mjs [ENTRIES]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, cpSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { request } from "undici";
import { sizeOfLog } from "../dist/audit/tree/stored.js";
import { LiveSettings } from "../dist/config/live-settings.js";
import { freePort } from "../dist/lib/net/free-port.js";
import { loadSettings } from "../dist/setup/load-settings.js";
import { openContext } from "../dist/setup/open-context.js";

const LARGE = Number(process.argv[2] ?? 1_000_000);
const SIZES = [LARGE / 10, LARGE];
const MOST = { time: 3, memory: 1.5 };
const ROUNDS = 41;
const JOBS_PER_COMMIT = 500;
const TOKEN = "the-token-of-the-benchmarks-auditor";
const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const FIXTURE = new URL("../test/fixtures/0.1.0/", import.meta.url);
// Sampled, since on Linux a child's `maxRSS` starts at its parent's.
const PEAK_MEMORY = `data:text/javascript,
  let peak = 0;
  const look = () => (peak = Math.max(peak, process.memoryUsage.rss()));
  setInterval(look, 20).unref();
  process.on("exit", () => console.error("peak", look()));`;

const unpacked = (name) => gunzipSync(readFileSync(new URL(name, FIXTURE)));
const idOf = (number) => number.toString(16).padStart(32, "0");

async function writeSettings(folder) {
  const { secret_key, audit } = JSON.parse(unpacked("facts.json.gz")).settings;
  const [listen, agent_listen] = [await freePort(), await freePort()].map((port) => `127.0.0.1:${port}`);
  const operators = { bench: { token: TOKEN, role: "auditor" } };
  const file = join(folder, "propylon.yaml");
  writeFileSync(file, JSON.stringify({ version: 1, listen, agent_listen, secret_key, audit, operators }));
  return { file, url: `http://${listen}/api` };
}

/** Ten entries for each job. Every tenth caller keeps to tools of its own, so some pairs of filters match nothing. */
function trailOf(number) {
  const of = { caller: `caller${number % 10}`, actor: `actor${number % 1000}`, job_id: idOf(number) };
  const call = { ...of, tool: `tool${number % 20}`, content: { arguments: { number }, result: "Forty-two." } };
  const write = { ...call, approval_id: idOf(number) };
  return [
    ...["job.accepted", "job.started", "model.called"].map((event) => ({ event, ...of })),
    { event: "tool.called", ...call, outcome: "ok" },
    ...["approval.requested", "approval.decided", "tool.dispatched", "tool.called"].map((event) => ({
      event,
      ...write,
    })),
    { event: "model.called", ...of, cost_usd: 0.0002 },
    { event: "job.ended", ...of, outcome: "completed", cost_usd: 0.0004 },
  ];
}

/** Entries go through the real commit path. Each job's other rows are copies of those that real use left in the fixture. */
async function grow(file, size) {
  const context = await openContext({ settings: new LiveSettings(loadSettings(file)), logger: console });
  const { read } = context.store;
  const job = await read.selectFrom("jobs").selectAll().where("state", "=", "completed").executeTakeFirst();
  const texts = await read.selectFrom("job_texts").selectAll().where("job_id", "=", job.id).executeTakeFirst();
  const write = await read.selectFrom("writes").selectAll().where("job_id", "=", job.id).executeTakeFirst();
  for (let entries = await sizeOfLog(read); entries < size; entries += 10 * JOBS_PER_COMMIT) {
    const numbers = Array.from({ length: JOBS_PER_COMMIT }, (_, offset) => Math.floor(entries / 10) + offset + 100);
    await context.log.commit(async ({ db, record }) => {
      const copy = (table, rowOf) => db.insertInto(table).values(numbers.map(rowOf)).execute();
      await copy("jobs", (number) => ({
        ...job,
        number,
        id: idOf(number),
        caller: `caller${number % 10}`,
        join_key: null,
      }));
      await copy("job_texts", (number) => ({ ...texts, job_id: idOf(number) }));
      const unbound = { joinable: null, held_action: null };
      await copy("writes", (number) => ({ ...write, ...unbound, id: idOf(number), job_id: idOf(number) }));
      numbers.flatMap(trailOf).forEach(record);
    });
  }
  // A gateway that had served this history would have followed it. Otherwise it would catch up while it is being timed.
  const cursor = JSON.stringify((await sizeOfLog(read)) - 1);
  const { numUpdatedRows } = await context.log.commit(({ db }) =>
    db.updateTable("facts").set({ value: cursor }).where("name", "like", "follower:%").executeTakeFirst(),
  );
  if (numUpdatedRows === 0n) throw new Error("The fixture holds no follower's cursor.");
  await context.close();
}

/** Runs the command line. `peak` resolves, once it has ended well, with the most memory that it held, in MiB. */
function propylon(args, stdout = "pipe") {
  const env = { ...process.env, PROPYLON_TOKEN: TOKEN };
  const child = spawn(process.execPath, ["--import", PEAK_MEMORY, CLI, ...args], {
    env,
    stdio: ["ignore", stdout, "pipe"],
  });
  const peak = Promise.all([once(child, "close"), text(child.stderr)]).then(([[code], stderr]) => {
    if (code !== 0) throw new Error(`propylon ${args.join(" ")} failed:\n${stderr}`);
    return Number(/peak (\d+)/.exec(stderr)[1]) / 2 ** 20;
  });
  return { child, peak };
}

async function get({ url }, path) {
  const { statusCode, body } = await request(url + path, { headers: { authorization: `Bearer ${TOKEN}` } });
  const answer = await body.text();
  if (statusCode !== 200) throw new Error(`${path} answered ${answer}`);
  return answer;
}

/** `at` wanders over the log, so that no answer comes from one warm page. */
const QUERIES = {
  "proof of an entry": ({ at }) => `/audit/entries/${at}/proof`,
  "consistency proof": ({ at }) => `/audit/consistency?from=${at}`,
  "receipt of a job": ({ job }) => `/audit/receipts/${job}`,
  "audit: newest": () => "/audit/entries",
  "audit: a deep page": ({ at }) => `/audit/entries?before=${at}`,
  "audit: by actor": ({ round }) => `/audit/entries?actor=actor${round}`,
  "audit: by caller and event": () => "/audit/entries?caller=caller3&event=job.ended",
  "audit: two filters, no match": () => "/audit/entries?caller=caller3&tool=tool4",
  "audit: by time": ({ time }) => `/audit/entries?until=${time}&since=2020-01-01`,
  "audit: filter values": () => "/audit/values",
  "audit: anchors": () => "/audit",
  "inbox: waiting": () => "/approvals",
  "inbox: recent": () => "/approvals?state=approved,dispatching,done,released,failed,denied,expired,withdrawn&limit=10",
  "jobs: list": () => "/jobs",
  "jobs: by caller": () => "/jobs?caller=caller3",
  "jobs: by state": () => "/jobs?state=failed",
  "jobs: one job": ({ job }) => `/jobs/${job}`,
  "jobs: its timeline": ({ job }) => `/audit/entries?job_id=${job}`,
  "jobs: its writes": ({ job }) => `/approvals?job_id=${job}`,
  spend: () => "/spend",
  fleet: () => "/tools",
  access: () => "/tokens",
  status: () => "/status",
};

async function medianMs(gateways, pathOf) {
  const times = gateways.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, gateway] of gateways.entries()) {
      const at = Math.floor((gateway.size * (round + 1)) / (ROUNDS + 2));
      const { time, job_id: job } = JSON.parse(await get(gateway, `/audit/entries/${at}`)).entry;
      const began = performance.now();
      await get(gateway, pathOf({ round, at, time, job }));
      times[index].push(performance.now() - began);
    }
  }
  return times.map((all) => all.sort((one, other) => one - other)[ROUNDS >> 1]);
}

async function serve(place) {
  const { child, peak } = propylon(["serve", "--config", place.file]);
  await Promise.race([once(child.stdout, "data"), peak]);
  return { ...place, stop: () => child.kill() && peak, kill: () => child.kill() };
}

/** A fresh gateway exports its log, and the command line verifies that. */
async function memoryOf(place) {
  const gateway = await serve(place);
  running.push(gateway);
  const [exported, note] = ["export.jsonl", "note.txt"].map((name) => join(place.folder, name));
  const output = openSync(exported, "w");
  const exporting = await propylon(["audit", "export", "--checkpoint", note, "--config", place.file], output).peak;
  closeSync(output);
  const { key } = JSON.parse(await get(gateway, "/audit"));
  const serving = await gateway.stop();
  const verifying = await propylon(["audit", "verify", exported, "--key", key, "--checkpoint", note], "ignore").peak;
  return { "the gateway, exporting": serving, "audit export": exporting, "audit verify": verifying };
}

function report(name, [small, large], unit, most) {
  const figures = [small, large].map((figure) => `${figure.toFixed(unit === "ms" ? 2 : 0)} ${unit}`.padStart(12));
  const ratio = large / small;
  console.log(
    `${name.padEnd(30)}${figures.join("")}${ratio.toFixed(2).padStart(8)}${ratio < most ? "" : `  over ${most}`}`,
  );
  if (ratio >= most) process.exitCode = 1;
}

const root = mkdtempSync(join(tmpdir(), "propylon-bench-"));
const running = [];
try {
  const places = [];
  for (const size of SIZES) {
    const folder = join(root, String(size));
    mkdirSync(join(folder, "data"), { recursive: true });
    if (places[0]) cpSync(places[0].folder, folder, { recursive: true });
    else writeFileSync(join(folder, "data/propylon.db"), unpacked("propylon.db.gz"));
    places.push({ size, folder, ...(await writeSettings(folder)) });
    console.error(`Growing a log to ${size} entries…`);
    await grow(places.at(-1).file, size);
  }

  console.log(`${"entries".padEnd(30)}${SIZES.map((size) => size.toLocaleString("en").padStart(12)).join("")}   ratio`);
  for (const place of places) running.push(await serve(place));
  for (const [name, pathOf] of Object.entries(QUERIES)) report(name, await medianMs(running, pathOf), "ms", MOST.time);
  for (const gateway of running.splice(0)) await gateway.stop();
  const peaks = [await memoryOf(places[0]), await memoryOf(places[1])];
  for (const name of Object.keys(peaks[0])) report(name, [peaks[0][name], peaks[1][name]], "MiB", MOST.memory);
} finally {
  for (const gateway of running) gateway.kill();
  rmSync(root, { recursive: true, force: true });
}

// Mixed jobs, calls, approvals and faults at a steady rate, on the real Hermes with a scripted model. It fails if an
// answer is wrong, or if the gateway's memory or descriptors climb. Usage: npm run soak -- [MINUTES]
import { setTimeout } from "node:timers/promises";

const minutes = Number(process.argv[2] ?? 15);
if (!(minutes > 0) || process.platform !== "linux") {
  console.error("Usage: npm run soak -- [MINUTES]. It reads from /proc, so it needs Linux.");
  process.exit(2);
}

// What follows runs on the build.
await import("../scripts/build.mjs");
const { httpServer, realHermes, scriptedModels, startWatched, stdioServer } = await import("./abuse/watched.mjs");
const { median } = await import("./rig/load.mjs");
const { residentMiB, stopAll } = await import("./rig/processes.mjs");
const { atMost, figure, printRatios, printTable } = await import("./rig/report.mjs");
const { LIMITS, script, workFor } = await import("./soak/work.mjs");
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopAll().then(() => process.exit(1)));

const SAMPLES = 30;
/** Each gauge, and how far its last third may stand above its middle third. The first third is the warm-up. */
const GAUGES = [
  { name: "Live MiB", bound: 1.05, read: (gateway) => gateway.liveMiB() },
  { name: "Resident MiB", bound: 1.15, read: (gateway) => residentMiB(gateway.pid) },
  { name: "Descriptors", bound: 1.15, read: (gateway) => gateway.descriptors() },
];

async function start() {
  const web = await httpServer();
  const limits = { job_steps: 5, wait_seconds: 120, calls_per_minute: 10_000, day_usd: 1000 };
  return startWatched({
    models: await scriptedModels(script, ["first", "second"]),
    agents: await realHermes(),
    servers: { web, shaky: web, garbling: web, local: stdioServer(), crashing: stdioServer() },
    callers: { app: { tools: ["*"], models: ["default"], limits } },
    rules: [{ tools: ["*_publish", "*_lose"], when: 'args.path.startsWith("/")', then: "allow" }],
    approvals: { decide_seconds: 30 },
    limits: LIMITS,
  });
}

/** One at a time, so that a slow machine lowers the rate and builds no queue. */
async function repeat([name, seconds, work], row, until) {
  const tally = { name, right: 0, wrong: 0 };
  for (let number = 0; Date.now() < until; number++) {
    const pause = setTimeout(Math.min(seconds * 1000, until - Date.now()));
    try {
      await work(`/pages/${row}-${number}`);
      tally.right++;
    } catch (error) {
      if (tally.wrong++ < 3) console.error(`${name}: ${error.message}`);
    }
    await pause;
  }
  return tally;
}

async function watch(gateway, began) {
  const samples = [];
  for (let number = 1; number <= SAMPLES; number++) {
    const minute = (minutes * number) / SAMPLES;
    await setTimeout(Math.max(0, began + minute * 60_000 - Date.now()));
    const values = [];
    for (const { read } of GAUGES) values.push(await read(gateway));
    samples.push({ minute, values });
    console.error(
      `${figure(minute, 1)} min: ${GAUGES.map(({ name }, at) => `${name} ${figure(values[at], 1)}`).join(", ")}`,
    );
  }
  return samples;
}

try {
  const gateway = await start();
  const began = Date.now();
  const workers = workFor(gateway).map((work, row) => repeat(work, row, began + minutes * 60_000));
  const [samples, ...tallies] = await Promise.all([watch(gateway, began), ...workers]);

  printTable("Work", [["", "Right", "Wrong"], ...tallies.map(({ name, right, wrong }) => [name, right, wrong])]);
  printTable("The gateway over time", [
    ["Minute", ...GAUGES.map(({ name }) => name)],
    ...samples.map(({ minute, values }) => [minute, ...values].map((value) => figure(value, 1))),
  ]);
  const third = (number, at) =>
    median(samples.slice((SAMPLES * (number - 1)) / 3, (SAMPLES * number) / 3).map(({ values }) => values[at]));
  const ratios = GAUGES.map(({ name, bound }, at) =>
    atMost(bound, `${name}, last third to middle third`, third(3, at) / third(2, at)),
  );
  printRatios(ratios);
  process.exitCode = ratios.every(({ met }) => met) && tallies.every(({ wrong }) => wrong === 0) ? 0 : 1;
} finally {
  await stopAll();
}

// Shows that ten times the size costs about ten times the CPU and memory. Work that grew with the square would cost a
// hundred times. Usage: npm run bench:abuse -- [SECTION...]
await import("../scripts/build.mjs");
// What follows runs on the build.
const { SECTIONS } = await import("./abuse/cases.mjs");
const { median } = await import("./rig/load.mjs");
const { stopAll } = await import("./rig/processes.mjs");
const { figure, printTable } = await import("./rig/report.mjs");
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopAll().then(() => process.exit(1)));

const ROUNDS = 3;
/** Above ten, since what is large also falls out of the processor's caches and lives through more collections. */
const MOST = 25;

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
if (!chosen.every((name) => Object.hasOwn(SECTIONS, name))) {
  console.error(`Usage: npm run bench:abuse -- [${Object.keys(SECTIONS).join("] [")}]`);
  process.exit(2);
}

async function measure(gateway, [name, largest, work]) {
  await work(largest / 10);
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++)
    rounds.push([await gateway.costOf(() => work(largest / 10)), await gateway.costOf(() => work(largest))]);
  const [cpu, heap] = ["cpuMs", "allocatedMiB"].map((cost) => {
    const [small, large] = [0, 1].map((at) => median(rounds.map((pair) => pair[at][cost])));
    return { large, ratio: large / small };
  });
  const met = cpu.ratio <= MOST && heap.ratio <= MOST;
  if (!met) process.exitCode = 1;
  const costs = [cpu, heap].flatMap(({ large, ratio }) => [figure(large), figure(ratio, 1)]);
  const row = [name, figure(largest), ...costs, met ? "yes" : "**no**"];
  console.error(row.join("  "));
  return row;
}

const table = [["", "Size", "CPU ms", "To a tenth", "Allocated MiB", "To a tenth", `Both ≤ ${MOST}`]];
for (const name of chosen) {
  try {
    const { gateway, rows } = await SECTIONS[name]();
    for (const row of rows) table.push(await measure(gateway, row));
  } finally {
    await stopAll();
  }
}
printTable("Cost at a size, and its ratio to the cost at a tenth of it", table);

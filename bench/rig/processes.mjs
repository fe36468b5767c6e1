// Starts the programs of a run, and reads from /proc what each has used. They all end with the run, however it ends.
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { drainOutput, startChild } from "../../dist/lib/process/start-child.js";

export { freePort } from "../../dist/lib/net/free-port.js";

const START_MS = 300_000;
const MICROS_PER_TICK = 10_000;
/** Whatever a peer would still fetch or report, with its switches for that off, meets a closed port. */
const NO_NETWORK = {
  http_proxy: "http://127.0.0.1:1",
  https_proxy: "http://127.0.0.1:1",
  no_proxy: "127.0.0.1,localhost",
};
export const OFFLINE = Object.fromEntries(
  Object.entries(NO_NETWORK).flatMap(([name, value]) => [
    [name, value],
    [name.toUpperCase(), value],
  ]),
);

const children = [];
const folders = [];

export const program = (name) => fileURLToPath(new URL(`../programs/${name}`, import.meta.url));

export function scratchFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "propylon-bench-")));
  return folders.at(-1);
}

/** Resolves once the program listens on `port` and, if `isReady` is given, that agrees. */
export async function serve([command, ...args], { port, cwd = scratchFolder(), env = {}, isReady = async () => true }) {
  const child = startChild({ command, args: args.map(String), cwd, env: { ...OFFLINE, HOME: cwd, ...env } });
  children.push(child);
  const lastLines = drainOutput(child);
  let ended;
  child.ended.then((how) => (ended = how));
  for (
    const until = Date.now() + START_MS;
    !(await listens(port)
      .then(isReady)
      .catch(() => false));
    await setTimeout(50)
  ) {
    if (ended || Date.now() > until)
      throw new Error([`${command} ${ended ?? "did not start"}.`, ...lastLines()].join("\n"));
  }
  return { origin: `http://127.0.0.1:${port}`, pid: child.process.pid };
}

async function listens(port) {
  const socket = connect(port, "127.0.0.1");
  await once(socket, "connect");
  socket.destroy();
}

export async function stopAll() {
  await Promise.all(children.splice(0).map((child) => child.stop(2000)));
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
}

/** User and system time of all its threads, without its children's. */
export function cpuMicros(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * MICROS_PER_TICK;
}

export function residentMiB(pid) {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

/** As `residentMiB`, but a page that several processes share is divided among them, so that these can be summed. */
function sharedMiB(pid) {
  return Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1] ?? 0) / 1024;
}

/** A process and all that descend from it. */
export function familyOf(pid) {
  const childrenOf = (thread) =>
    readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").split(" ").filter(Boolean);
  return [pid, ...readdirSync(`/proc/${pid}/task`).flatMap(childrenOf).flatMap(familyOf)];
}

export const familyMiB = (pid) => familyOf(pid).reduce((sum, one) => sum + sharedMiB(one), 0);

/** Resolves once these gateways and their agents have all been idle for a second: a spare is then ready. */
export async function atRest(pids) {
  const used = async () => pids.flatMap(familyOf).reduce((sum, pid) => sum + cpuMicros(pid), 0);
  for (;;) {
    // A process that ends as we look is a sign of work too.
    const [before, after] = await Promise.all([used(), setTimeout(1000).then(used)]).catch(() => [0, Infinity]);
    if (Math.abs(after - before) <= 40_000) return;
  }
}

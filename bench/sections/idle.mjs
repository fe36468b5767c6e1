// The memory of a gateway that has served one client's first call, and has since been left alone.
import { setTimeout } from "node:timers/promises";
import { callOnce, median } from "../rig/load.mjs";
import { toolTarget } from "../rig/mcp.mjs";
import { startMcpProxy, startRelay, startSupergateway, stdioUpstream } from "../rig/peers.mjs";
import { residentMiB } from "../rig/processes.mjs";
import { startPropylon } from "../rig/propylon.mjs";
import { atMost, figure, printTable } from "../rig/report.mjs";

const COPIES = 3;
/** V8 hands memory back some seconds after a process falls quiet. */
const REST_MS = 30_000;

const STARTERS = {
  "bare relay": startRelay,
  "mcp-proxy": startMcpProxy,
  supergateway: startSupergateway,
  Propylon: (upstream) => startPropylon({ upstream }),
};

export async function measure() {
  const copies = [];
  for (let copy = 0; copy < COPIES; copy++) {
    for (const [name, start] of Object.entries(STARTERS)) {
      const server = await start(stdioUpstream());
      await callOnce(await toolTarget(name, server, "old", "read"));
      copies.push({ name, pid: server.pid, atFirst: residentMiB(server.pid) });
    }
  }
  await setTimeout(REST_MS);
  const rows = Object.keys(STARTERS).map((name) => {
    const its = copies.filter((copy) => copy.name === name);
    return {
      name,
      atFirst: median(its.map(({ atFirst }) => atFirst)),
      idle: median(its.map(({ pid }) => residentMiB(pid))),
    };
  });
  printTable("Resident memory", [
    ["", "MiB after its first call", `MiB after ${REST_MS / 1000} s at rest`],
    ...rows.map(({ name, atFirst, idle }) => [name, figure(atFirst, 1), figure(idle, 1)]),
  ]);
  const idleOf = (wanted) => rows.find(({ name }) => name === wanted).idle;
  return [atMost(1, "Idle memory to mcp-proxy's", idleOf("Propylon") / idleOf("mcp-proxy"))];
}

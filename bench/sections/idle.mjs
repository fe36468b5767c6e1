// The memory of a gateway that has served one client's first call, and has since been left alone.
import { setTimeout } from "node:timers/promises";
import { callOnce, median } from "../rig/load.mjs";
import { toolTarget } from "../rig/mcp.mjs";
import { startMcpProxy, startRelay, startSupergateway, stdioUpstream } from "../rig/peers.mjs";
import { residentMiB } from "../rig/processes.mjs";
import { startPropylon } from "../rig/propylon.mjs";
import { atMost, figure, printTable } from "../rig/report.mjs";

const COPIES = 3;
/** V8 hands memory back at a moment of its own choosing, within two minutes of a process falling quiet. */
const SECONDS_AT_REST = [0, 30, 120];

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
      const readings = SECONDS_AT_REST.map((seconds) => setTimeout(seconds * 1000).then(() => residentMiB(server.pid)));
      copies.push({ name, readings });
    }
  }
  const memory = {};
  for (const name of Object.keys(STARTERS)) {
    const its = await Promise.all(
      copies.filter((copy) => copy.name === name).map((copy) => Promise.all(copy.readings)),
    );
    memory[name] = SECONDS_AT_REST.map((_, at) => median(its.map((readings) => readings[at])));
  }
  printTable("Resident MiB, some time after one call", [
    ["", ...SECONDS_AT_REST.map((seconds) => `${seconds} s`)],
    ...Object.entries(memory).map(([name, readings]) => [name, ...readings.map((mib) => figure(mib, 1))]),
  ]);
  return SECONDS_AT_REST.map((seconds, at) =>
    atMost(1, `Memory to mcp-proxy's, after ${seconds} s at rest`, memory.Propylon[at] / memory["mcp-proxy"][at]),
  );
}

// A tool call through each gateway. mcp-proxy and supergateway front only a stdio server, and ContextForge only an
// HTTP one, so the upstream is served both ways, and Propylon meets each peer on that peer's ground.
import { compare } from "../rig/load.mjs";
import { REVISIONS, toolTarget } from "../rig/mcp.mjs";
import {
  startContextForge,
  startMcpProxy,
  startRelay,
  startSupergateway,
  startUpstream,
  stdioUpstream,
} from "../rig/peers.mjs";
import { startPropylon } from "../rig/propylon.mjs";
import { atLeast, printResults } from "../rig/report.mjs";

const PEERS = ["mcp-proxy", "supergateway", "ContextForge"];

export async function measure(options) {
  const direct = await startUpstream();
  const [command, url] = [stdioUpstream(), `${direct.origin}/mcp`];
  const ours = { stdio: await startPropylon({ upstream: command }), HTTP: await startPropylon({ upstream: url }) };
  const contenders = [
    ["direct", direct],
    ["bare relay, stdio", await startRelay(command)],
    ["mcp-proxy, stdio", await startMcpProxy(command)],
    ["supergateway, stdio", await startSupergateway(command)],
    ["Propylon read, stdio", ours.stdio],
    ["Propylon write, stdio", ours.stdio, "publish"],
    ["bare relay, HTTP", await startRelay(url)],
    ["ContextForge, HTTP", await startContextForge(url)],
    ["Propylon read, HTTP", ours.HTTP],
    ["Propylon write, HTTP", ours.HTTP, "publish"],
  ];

  const ratios = [];
  const entriesDue = { stdio: 0, HTTP: 0 };
  for (const [era, revision] of Object.entries(REVISIONS)) {
    const targets = [];
    for (const [name, server, tool = "read"] of contenders)
      if (server.eras?.includes(era) ?? true) targets.push(await toolTarget(name, server, era, tool));
    const results = await compare(targets, options);
    printResults(`Tool calls, ${era} client (${revision})`, results);

    const peers = results.filter(({ name }) => PEERS.some((peer) => name.startsWith(peer)));
    const [fastest] = peers.toSorted((one, other) => other.rate - one.rate);
    for (const [transport, gateway] of Object.entries(ours)) {
      const [read, write, relay] = ["Propylon read", "Propylon write", "bare relay"].map((who) =>
        results.find(({ name }) => name === `${who}, ${transport}`),
      );
      entriesDue[transport] += read.calls + 2 * write.calls;
      await gateway.checkRecorded(entriesDue[transport]);
      const [where, peer] = [`${era} client, ${transport}`, fastest.name.split(",")[0]];
      ratios.push(
        atLeast(1.5, `Reads to ${peer}'s: ${where}`, read.rate / fastest.rate),
        atLeast(1, `Writes to ${peer}'s reads: ${where}`, write.rate / fastest.rate),
        atLeast(0.5, `Reads to the bare relay's: ${where}`, read.rate / relay.rate),
      );
    }
  }
  return ratios;
}

// Does a call cost more as the gateway holds more? Each large gateway differs from the small one in one thing.

import { LiveSettings } from "../../dist/config/live-settings.js";
import { loadSettings } from "../../dist/setup/load-settings.js";
import { openContext } from "../../dist/setup/open-context.js";
import { compare } from "../rig/load.mjs";
import { toolTarget } from "../rig/mcp.mjs";
import { stdioUpstream } from "../rig/peers.mjs";
import { startPropylon } from "../rig/propylon.mjs";
import { atMost, figure, printResults } from "../rig/report.mjs";

const ENTRIES_PER_COMMIT = 5000;

/** Entries like those of the load, so that they fill the very indexes that it adds to. */
async function fillLog(file, entries) {
  const context = await openContext({ settings: new LiveSettings(loadSettings(file)), logger: console });
  const called = { event: "tool.called", caller: "caller0", server: "pages", outcome: "ok", duration_ms: 1 };
  for (let from = 0; from < entries; from += ENTRIES_PER_COMMIT) {
    await context.log.commit(async ({ record }) => {
      for (let number = from; number < Math.min(entries, from + ENTRIES_PER_COMMIT); number++) {
        const content = { arguments: { path: `/drafts/page-${number}` } };
        record({ tool: number % 2 ? "pages_read" : "pages_publish", content, ...called });
      }
    });
  }
  await context.close();
}

export async function measure(options) {
  const upstream = stdioUpstream();
  const gateways = {
    "5 tools, 1 caller, a new log": await startPropylon({ upstream }),
    "5,000 tools": await startPropylon({ upstream: stdioUpstream(5000) }),
    "1,000 callers": await startPropylon({ upstream, callers: 1000 }),
    [`${figure(options.entries)} entries`]: await startPropylon({
      upstream,
      beforeStart: (file) => fillLog(file, options.entries),
    }),
  };
  const ratios = [];
  for (const [kind, tool] of Object.entries({ read: "read", write: "publish" })) {
    const targets = [];
    for (const [name, gateway] of Object.entries(gateways)) targets.push(await toolTarget(name, gateway, "new", tool));
    const [small, ...large] = await compare(targets, options);
    printResults(`A ${kind} as the gateway grows`, [small, ...large]);
    ratios.push(...large.map(({ name, cpu }) => atMost(1.2, `CPU of a ${kind} with ${name}`, cpu / small.cpu)));
  }
  return ratios;
}

// From a fresh clone to a running gateway: installs, builds, writes settings the first time, fetches Hermes, and serves.
// Its arguments are those of `propylon init`.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { root, run } from "./install.mjs";

await import("./build.mjs");
const { findSettings } = await import("../dist/config/read-settings.js");
const { loadSettings } = await import("../dist/setup/load-settings.js");
const { kindOf } = await import("../dist/agents/index.js");

const { config } = parseArgs({ options: { config: { type: "string" } }, strict: false }).values;
const file = findSettings(config) ?? join(root, "propylon.yaml");
if (!existsSync(file)) run(process.execPath, ["dist/cli/main.js", "init", ...process.argv.slice(2), "--config", file]);

// `serve` would fetch Hermes too, but only after it had said that it was ready.
try {
  for (const agent of loadSettings(file).agents.values()) await kindOf(agent).install(agent, { onProgress });
} catch (error) {
  // `serve` explains bad settings itself, and serves the tools without Hermes.
  if (error.code !== "settings") console.error(error.message);
}

console.error("Starting the gateway. In this folder, the `propylon` command is `npx propylon`.");
process.argv.splice(2, Infinity, "serve", "--config", file);
await import("../dist/cli/main.js");

/** One line for each package would bury the rest, so at a terminal those overwrite each other. */
function onProgress(step) {
  const isPassing = step.startsWith("Fetching ");
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${step}${isPassing ? "" : "\n"}`);
  else if (!isPassing) console.error(step);
}

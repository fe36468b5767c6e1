// From a fresh clone to a running gateway: installs, builds, writes settings the first time, fetches Hermes, and serves.
// Its arguments are those of `propylon init`.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { root, run } from "./install.mjs";

/** By package manager. apt's lists are empty on a fresh machine, and one source that is down fails their update. */
const INSTALL_WITH = {
  "apt-get": "apt-get -qq update; DEBIAN_FRONTEND=noninteractive apt-get -qq install bubblewrap",
  dnf: "dnf install --assumeyes bubblewrap",
  zypper: "zypper --non-interactive install bubblewrap",
  pacman: "pacman --sync --needed --noconfirm bubblewrap",
};

await import("./build.mjs");
const { findSettings } = await import("../dist/config/read-settings.js");
const { loadSettings } = await import("../dist/setup/load-settings.js");
const { kindOf } = await import("../dist/agents/index.js");
const { wantsSandbox } = await import("../dist/tools/servers/launcher.js");

const options = { config: { type: "string" }, yes: { type: "boolean", short: "y" } };
const { config, yes } = parseArgs({ options, strict: false }).values;
const file = findSettings(config) ?? join(root, "propylon.yaml");
if (!existsSync(file)) run(process.execPath, ["dist/cli/main.js", "init", ...process.argv.slice(2), "--config", file]);

// `serve` would fetch Hermes too, but only after it had said that it was ready.
try {
  const { agents, servers } = loadSettings(file);
  if ([...agents.values()].some(({ sandbox }) => sandbox) || [...servers.values()].some(wantsSandbox))
    await offerBubblewrap();
  for (const agent of agents.values()) await kindOf(agent).install?.(agent, { onProgress });
} catch (error) {
  // `serve` explains bad settings itself, and serves the tools without Hermes.
  if (error.code !== "settings") console.error(error.message);
}

console.error("Starting the gateway. In this folder, the `propylon` command is `npx propylon`.");
process.argv.splice(2, Infinity, "serve", "--config", file);
await import("../dist/cli/main.js");

/** Where it is not installed after all, `serve` says so and gives the remedy. */
async function offerBubblewrap() {
  const isInstalled = (program) => !spawnSync(program, ["--version"], { stdio: "ignore" }).error;
  if (process.platform !== "linux" || isInstalled("bwrap")) return;
  const manager = Object.keys(INSTALL_WITH).find(isInstalled);
  const isRoot = process.getuid() === 0;
  if (!manager || !(isRoot || isInstalled("sudo"))) return;
  if (!yes && !(await agreesTo(`Install it now, with ${isRoot ? "" : "sudo "}${manager}?`))) return;

  console.error("Installing bubblewrap…");
  // With --yes there may be nobody to type a password.
  const asRoot = isRoot ? [] : ["sudo", ...(yes ? ["--non-interactive"] : [])];
  const [command, ...args] = [...asRoot, "sh", "-c", INSTALL_WITH[manager]];
  if (spawnSync(command, args, { stdio: ["ignore", 2, 2] }).status !== 0)
    console.error("bubblewrap was not installed. Going on without it.");
}

async function agreesTo(question) {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return false;
  const { confirm, isCancel } = await import("@clack/prompts");
  const message = `Jobs and stdio servers run in sandboxes, which need bubblewrap. ${question}`;
  const answer = await confirm({ message, output: process.stderr });
  if (isCancel(answer)) process.exit(130);
  return answer;
}

/** One line for each package would bury the rest, so at a terminal those overwrite each other. */
function onProgress(step) {
  const isPassing = step.startsWith("Fetching ");
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${step}${isPassing ? "" : "\n"}`);
  else if (!isPassing) console.error(step);
}

// The gateways and the suite that we are measured by. Each is installed in the user's cache on first use, at a pinned version.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const VERSIONS = {
  "mcp-proxy": "6.7.19",
  supergateway: "4.0.0",
  "mcp-contextforge-gateway": "1.0.7",
  litellm: "1.108.22",
  agentdojo: "0.1.35",
};

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "propylon", "bench");

async function run(command, ...args) {
  const [code] = await once(spawn(command, args, { stdio: ["ignore", 2, 2] }), "close");
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} exited with ${code}.`);
}

async function installOnce(name, install) {
  const folder = join(CACHE, `${name}-${VERSIONS[name]}`);
  const done = join(folder, ".complete");
  if (existsSync(done)) return folder;
  console.error(`Installing ${name} ${VERSIONS[name]} in ${folder}…`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  await install(folder);
  writeFileSync(done, "");
  return folder;
}

/** The path of the npm package's program. */
export async function npmPeer(name) {
  const quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  const folder = await installOnce(name, (prefix) =>
    run("npm", "install", "--prefix", prefix, ...quietly, `${name}@${VERSIONS[name]}`),
  );
  return join(folder, "node_modules", ".bin", name);
}

/** The `bin` folder of a Python environment that holds the package. */
export async function pythonPeer(name, extras = "", ...companions) {
  const folder = await installOnce(name, async (venv) => {
    await run("python3", "-m", "venv", venv);
    await run(join(venv, "bin", "pip"), "install", "--quiet", `${name}${extras}==${VERSIONS[name]}`, ...companions);
  });
  return join(folder, "bin");
}

// The agents of docs/agents.md, as that page gives them, for the tests and the benchmark.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { cacheFolder, installOnce, runInstaller, variablesLike } from "../../dist/agents/shared/install.js";

const page = readFileSync(new URL("../../docs/agents.md", import.meta.url), "utf8");
const blocksOf = (language) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(([, text]) => text);

export const ENTRIES = Object.assign({}, ...blocksOf("yaml").map((block) => parse(block).agents));
export const [PYTHON_AGENT] = blocksOf("python");

/** By agent: the package that the page says to install. */
const PACKAGES = Object.fromEntries(
  [...page.matchAll(/^\*\*(\w+),\*\* after `npm install -g (\S+)`/gm)].map(([, name, pin]) => [
    name.toLowerCase(),
    pin,
  ]),
);

/** Installs those of these agents that a user would, on first use. Returns the folders for the PATH. */
export async function installAgents(names) {
  const folders = [];
  for (const name of names.filter((one) => PACKAGES[one])) folders.push(await install(name, PACKAGES[name]));
  return folders;
}

async function install(title, pin) {
  const folder = join(cacheFolder(), "peers", pin.replace(/\W+/g, "-").replace(/^-/, ""));
  const done = join(folder, ".complete");
  const env = variablesLike(/^npm_config_(registry|cache|userconfig)$/i);
  await installOnce({ title, folder, isInstalled: () => existsSync(done) }, {}, async () => {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    await runInstaller({
      command: "npm",
      args: ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", pin],
      env,
    });
    // Its install scripts run the program, so they get no network.
    const offline = ["--unshare-net", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", folder, folder];
    const home = { HOME: join(folder, "home"), TMPDIR: folder };
    await runInstaller({ command: "bwrap", args: [...offline, "npm", "rebuild", "--prefix", folder], env: home });
    writeFileSync(done, "");
  });
  return join(folder, "node_modules", ".bin");
}

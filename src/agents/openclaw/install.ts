import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import type { InstallOptions } from "../kind.ts";
import type { Node } from "../sandboxed/node.ts";
import { cacheFolder, installFailure, installOnce, runInstaller, variablesLike } from "../shared/install.ts";

export const OPENCLAW_VERSION = "2026.9.6";

/** How this machine finds its package registry. */
const INSTALLER_ENV = /^(npm_config_(registry|cache|userconfig|cafile)$|XDG_)/i;

export const openclawFolder = (): string => join(cacheFolder(), `openclaw-${OPENCLAW_VERSION}`);

export const isInstalled = (): boolean => existsSync(join(openclawFolder(), ".complete"));

/** Puts the pinned OpenClaw under the user's cache folder, unless it is there. Returns its `node_modules`. */
export async function installOpenClaw(node: Node, options: InstallOptions): Promise<string> {
  const folder = openclawFolder();
  await installOnce({ title: "OpenClaw", folder, isInstalled }, options, async () => {
    options.onProgress?.(`Installing OpenClaw ${OPENCLAW_VERSION} in ${folder}`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    // Without scripts, so that none of its code ever runs outside a sandbox.
    const args = ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"];
    const env = { ...variablesLike(INSTALLER_ENV), PATH: dirname(node.program) + delimiter + process.env.PATH };
    const npm = { command: "npm", args: [...args, `openclaw@${OPENCLAW_VERSION}`], env, cwd: folder };
    await runInstaller(npm, options.signal).catch((error) => {
      throw installFailure(`npm could not install OpenClaw ${OPENCLAW_VERSION}.`, error);
    });
    writeFileSync(join(folder, ".complete"), "");
    options.onProgress?.(`Installed OpenClaw ${OPENCLAW_VERSION}`);
  });
  return join(folder, "node_modules");
}

import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Settings } from "../../config/settings.ts";
import type { Launcher } from "../../mcp/client/stdio.ts";
import type { NoSandbox } from "../../sandbox/bubblewrap.ts";
import { findBubblewrap } from "../../sandbox/bubblewrap.ts";
import { confineServer } from "../../sandbox/confine-server.ts";
import { makeCacheFolder, offLimits } from "./off-limits.ts";

/** How a program in each language says that a file was refused it, or was not there. */
const ABOUT_A_FILE =
  /EROFS|ENOENT|EACCES|EPERM|read-?only|no such file|permission|not permitted|unable to open|cannot find/i;
const NO_PROGRAM = /^bwrap: execvp (.*): No such file or directory$/;

const WANTS_A_FILE =
  "It runs in a sandbox, where the gateway's secrets are hidden, and where its installation and the files directly in " +
  "the settings' folder are read-only. Give it a subfolder to write in, or set `sandbox: false` for it.";

export const wantsSandbox = ({ command, sandbox }: ServerSettings) => command !== undefined && sandbox !== false;

/** Why a server that would be put in a sandbox cannot be. */
export async function whyUnconfined(entry: ServerSettings): Promise<NoSandbox | undefined> {
  const found = wantsSandbox(entry) ? await findBubblewrap() : undefined;
  return typeof found === "object" ? found : undefined;
}

/** What starts this server in a sandbox. Undefined if it runs without one. A sandbox that fails is never done without. */
export async function launcherFor(entry: ServerSettings, settings: Settings): Promise<Launcher | undefined> {
  if (!wantsSandbox(entry)) return undefined;
  const found = await findBubblewrap();
  if (typeof found === "object") {
    if (entry.sandbox) throw new Error(`It has \`sandbox: true\`, and was not started. ${found.why} ${found.remedy}`);
    return undefined;
  }
  makeCacheFolder();
  return { start: (options) => confineServer(found, offLimits(settings), options), explain };
}

function explain(stderr: string): string | undefined {
  const missing = NO_PROGRAM.exec(stderr.trim())?.[1];
  if (missing !== undefined) return `The program ${missing} was not found. Correct \`command\`, or install it.`;
  if (stderr.startsWith("bwrap: ")) return "Its sandbox could not start it. `sandbox: false` runs it without one.";
  return ABOUT_A_FILE.test(stderr) ? WANTS_A_FILE : undefined;
}

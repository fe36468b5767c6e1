import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { ServerSettings } from "../config/schema/servers.ts";
import type { Settings } from "../config/settings.ts";
import { expandHome, isWithin, realPath } from "../lib/files.ts";
import { sealedFolders } from "../sandbox/server-mounts.ts";
import { wantsSandbox, whyUnconfined } from "../tools/servers/launcher.ts";
import { offLimits } from "../tools/servers/off-limits.ts";

/** A variable that names folders for the program's own sake, and not for its tools to serve. */
const PLUMBING = /^(HOME|PWD|TMPDIR|\w*PYTHONPATH|NODE_PATH|PATH)$/;
/** Files that a server keeps its state in. */
const STATE = /\.(db|sqlite3?|duckdb|jsonl|log)$/;

/**
 * A warning about the paths that a stdio server is given. With no sandbox, it is about our secrets in them. In a
 * sandbox those are hidden, and it is about what the server cannot write for that reason.
 */
export async function warnOfPaths(entry: ServerSettings, settings: Settings): Promise<string | undefined> {
  if (entry.command === undefined) return undefined;
  const isConfined = wantsSandbox(entry) && !(await whyUnconfined(entry));
  return (isConfined ? unwritable : exposedSecrets)(pathsGiven(entry, settings), settings);
}

function pathsGiven({ command = "", args, env, cwd }: ServerSettings, { source }: Settings): string[] {
  const given = [
    command,
    ...args,
    ...Object.entries(env).flatMap(([name, value]) => (PLUMBING.test(name) ? [] : value)),
  ];
  const start = resolve(source.folder, expandHome(cwd ?? "."));
  // A folder may be one of several, or follow `--root=`, or be half of a container's mount.
  const paths = given.flatMap((text) => [...text.split(/[=:,]/), ...text.split(" "), text]).filter(Boolean);
  return [...(cwd ? [start] : []), ...paths.map((path) => resolve(start, expandHome(path)))];
}

function exposedSecrets(paths: readonly string[], { source, data_dir }: Settings): string | undefined {
  for (const folder of paths.filter(existsSync)) {
    const held = [join(source.folder, ".env"), data_dir].filter((secret) =>
      isWithin(realPath(folder), realPath(secret)),
    );
    if (held.length > 0)
      return `It is given ${folder}, which holds the gateway's secrets (${held.join(", ")}), and whoever may call its tools can reach them. Give it a narrower folder, or move the settings.`;
  }
  return undefined;
}

function unwritable(paths: readonly string[], settings: Settings): string | undefined {
  const sealed = sealedFolders(offLimits(settings));
  for (const path of paths) {
    const folder = realPath(STATE.test(path) ? dirname(path) : path);
    if (sealed.includes(folder))
      return `It is given ${path}, and cannot create or change files directly in ${folder}, where its sandbox guards the gateway's own. If it has to write, give it a subfolder.`;
  }
  return undefined;
}

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { ServerSettings } from "../config/schema/servers.ts";
import type { Settings } from "../config/settings.ts";
import { expandHome, isWithin, realPath } from "../lib/files.ts";

/** A variable that names folders for the program's own sake, and not for its tools to serve. */
const PLUMBING = /^(HOME|PWD|TMPDIR|\w*PYTHONPATH|NODE_PATH|PATH)$/;

/** A warning, if a stdio server is given a folder that holds the settings, their `.env` or `data_dir`. */
export function exposedSecrets({ command, args, env, cwd }: ServerSettings, { source, data_dir }: Settings) {
  if (command === undefined) return undefined;
  const given = [
    command,
    ...args,
    ...Object.entries(env).flatMap(([name, value]) => (PLUMBING.test(name) ? [] : value)),
  ];
  const start = resolve(source.folder, expandHome(cwd ?? "."));
  // A folder may be one of several, or follow `--root=`, or be half of a container's mount.
  const paths = given.flatMap((text) => [text, ...text.split(/[=:,]/), ...text.split(" ")]).filter(Boolean);
  const folders = [...(cwd ? [start] : []), ...paths.map((path) => resolve(start, expandHome(path)))].filter(
    existsSync,
  );
  for (const folder of folders) {
    const held = [join(source.folder, ".env"), data_dir].filter((secret) =>
      isWithin(realPath(folder), realPath(secret)),
    );
    if (held.length > 0)
      return `It is given ${folder}, which holds the gateway's secrets (${held.join(", ")}), and whoever may call its tools can reach them. Give it a narrower folder, or move the settings.`;
  }
  return undefined;
}

import { lchownSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Settings } from "../../../config/settings.ts";
import { writeWhole } from "../../../lib/files.ts";
import { MODEL } from "./edits.ts";

export const CONFIG_FILE = "config.yaml";

export const HOOK_FOLDER = "hooks/propylon";

export const RETENTION_FILE = `${HOOK_FOLDER}/retention.json`;

const HOOK = `name: propylon
description: Lets every lane run at once, and erases old conversations.
events: ["gateway:startup"]
`;

/** The files of our start-up hook, by their paths in Hermes's home. */
export const hookFiles = (lanes: number): Record<string, string> => ({
  [`${HOOK_FOLDER}/HOOK.yaml`]: HOOK,
  [`${HOOK_FOLDER}/handler.py`]: readFileSync(new URL("hook.py", import.meta.url), "utf8").replace(
    /^LANES = 0/m,
    `LANES = ${lanes}`,
  ),
});

/** What the hook erases. In a home that is not ours, it spares the conversations that did not pass through a lane. */
export const retentionFile = ({ audit }: Settings, isOurs: boolean): Record<string, string> => ({
  [RETENTION_FILE]: `${JSON.stringify({ keep_seconds: audit.keep_content_days * 86_400, model: isOurs ? null : MODEL })}\n`,
});

/** Writes each file whole or not at all, for the eyes of the home's owner only. A file that is a link stays one. */
export function writeHome(home: string, files: Readonly<Record<string, string | Buffer>>): void {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const { uid, gid } = statSync(home);
  // Under sudo, Hermes could otherwise no longer read its own config.
  const handOver = (path: string) => process.getuid?.() === 0 && uid !== 0 && lchownSync(path, uid, gid);
  for (const [name, content] of Object.entries(files)) {
    const path = join(home, name);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    for (let folder = dirname(name); folder !== "."; folder = dirname(folder)) handOver(join(home, folder));
    writeWhole(path, content, { mode: 0o600, prepare: handOver });
  }
}

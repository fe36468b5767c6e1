import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { saveEnv } from "../../config/env-file.ts";
import { environmentIn } from "../../config/read-settings.ts";
import { messageOf, PropylonError } from "../../core/errors.ts";
import { writeWhole } from "../../lib/files.ts";
import type { Draft } from "../draft.ts";

export interface Saved {
  readonly envFile: string;
  /** Where the settings that were there before are now. */
  readonly backup: string | undefined;
}

/** Writes the settings, and adds to the `.env` beside them. Nothing that was in either file is lost. */
export function saveDraft(draft: Draft, file: string): Saved {
  const folder = dirname(file);
  const envFile = join(folder, ".env");
  const present = environmentIn(folder, {});
  const added = [...draft.variables].filter(([name, value]) => present[name] !== value);
  for (const [name] of added)
    if (name in present)
      draft.notes.push(`${envFile} already set ${name}. A new line at its end takes that one's place.`);
  try {
    mkdirSync(folder, { recursive: true });
    // Secrets first: settings that name a secret which is not there yet would not load.
    saveEnv(folder, new Map(added), { keepEarlier: true });
    const backup = existsSync(file) ? backUp(file) : undefined;
    writeWhole(file, draft.toYaml(), { mode: 0o644 });
    return { envFile, backup };
  } catch (cause) {
    throw new PropylonError("failed", `Could not write the settings in ${folder}: ${messageOf(cause)}`, { cause });
  }
}

function backUp(file: string): string {
  let backup = `${file}.bak`;
  for (let count = 2; existsSync(backup); count++) backup = `${file}.${count}.bak`;
  copyFileSync(file, backup);
  return backup;
}

import { chmodSync, chownSync, statSync } from "node:fs";
import { join } from "node:path";
import { writeWhole } from "../lib/files.ts";
import { withValues } from "./env-file.ts";
import { readText } from "./read-text.ts";

/** Sets values in the `.env` of a folder. A service may go on reading it as its owner or through its group, and nobody else. */
export function saveEnv(folder: string, values: ReadonlyMap<string, string>, options?: { keepEarlier: boolean }): void {
  const file = join(folder, ".env");
  const before = statSync(file, { throwIfNoEntry: false });
  writeWhole(file, withValues(before ? readText(file) : "", file, values, options), {
    mode: 0o600,
    prepare(draft) {
      if (!before) return;
      chownSync(draft, before.uid, before.gid);
      // A file that everyone could read has a group that nobody chose.
      if ((before.mode & 0o007) === 0) chmodSync(draft, before.mode & 0o770);
    },
  });
}

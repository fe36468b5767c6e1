import { join } from "node:path";
import { createTwoFilesPatch } from "diff";
import { createRedactor } from "../../../config/redactor.ts";
import { findSecrets } from "../../../config/secrets.ts";
import { PropylonError } from "../../../core/index.ts";
import { parseConfig } from "./apply-edits.ts";
import { readIn } from "./connection.ts";
import { CONFIG_FILE } from "./write-home.ts";

/** Compares a user's Hermes with the `files` that it should have, of which one is its config. */
export function planFiles(home: string, files: Readonly<Record<string, string>>, ourSecrets: readonly string[] = []) {
  const file = join(home, CONFIG_FILE);
  const before = readIn(home, CONFIG_FILE);
  const changes = Object.entries(files).filter(([path, after]) => readIn(home, path) !== after);
  const secrets = [before, files[CONFIG_FILE] ?? ""].flatMap((text) => [
    ...findSecrets(parseConfig(text, file).config, new Map()).keys(),
  ]);
  const patchOf = ([path, after]: [string, string]) =>
    createTwoFilesPatch(join(home, path), join(home, path), readIn(home, path), after).replace(
      /^(Index: .*\n)?=+\n/,
      "",
    );

  return {
    changes: Object.fromEntries(changes),
    diff: createRedactor([...ourSecrets, ...secrets])(changes.map(patchOf).join("")),
    /** For just before writing, since a person may have looked at the diff for a while. */
    mustBeUnchanged(): void {
      if (readIn(home, CONFIG_FILE) === before) return;
      throw new PropylonError(
        "conflict",
        `${file} has changed since it was read. Nothing was written; run this again.`,
      );
    },
  };
}

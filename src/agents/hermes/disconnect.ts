import { existsSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { PropylonError } from "../../core/index.ts";
import type { DisconnectPlan } from "../kind.ts";
import { parseConfig } from "./config/apply-edits.ts";
import { configWithoutUs, readIn } from "./config/connection.ts";
import { planFiles } from "./config/plan-files.ts";
import { CONFIG_FILE, HOOK_FOLDER, writeHome } from "./config/write-home.ts";
import { CONNECTION_FILE, copiesIn } from "./users-files.ts";

/** Undoes `connect`. It reads none of our settings, which may have changed or gone since. */
export function planDisconnection(home: string): DisconnectPlan {
  const file = resolve(home, CONFIG_FILE);
  if (!existsSync(file))
    throw new PropylonError("not_found", `There is no ${file}. Name its folder with --home. Nothing was changed.`);
  const { text, kept } = configWithoutUs(home);
  const { changes, diff, mustBeUnchanged } = planFiles(home, { [CONFIG_FILE]: text });
  const removed = [HOOK_FOLDER, CONNECTION_FILE].map((path) => resolve(home, path)).filter(existsSync);
  const restores = text !== readIn(home, CONFIG_FILE);
  const copies = copiesIn(home).join(", ");

  return {
    file,
    changed: restores || removed.length > 0,
    diff,
    kept,
    removed,
    advice: [
      ...(parseConfig(text, file).config.model ? [] : ["It has no model of its own. `hermes model` gives it one."]),
      ...(copies ? [`The copies that \`connect\` made are still there, with their secrets: ${copies}.`] : []),
    ],
    apply() {
      mustBeUnchanged();
      // The config first: without the record, what is ours in it could no longer be told for sure.
      writeHome(home, changes);
      for (const path of removed) rmSync(path, { recursive: true });
      const hooks = dirname(join(home, HOOK_FOLDER));
      if (existsSync(hooks) && readdirSync(hooks).length === 0) rmdirSync(hooks);
    },
  };
}

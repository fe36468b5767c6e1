// Loaded into every process of an install. In the npm that prepares a git clone, it notes how many files the first npm
// has already put in the folder that this one is about to replace. Any at all make a race (see scripts/prepare.mjs),
// which a fast machine would win unnoticed.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

if (process.env._PACOTE_NO_PREPARE_ && process.argv[2] === "install") {
  const prefix = process.env.npm_config_prefix;
  const entries = readdirSync(join(prefix, "lib", "node_modules"), { recursive: true, withFileTypes: true });
  writeFileSync(join(prefix, "unpacked-early"), String(entries.filter((entry) => entry.isFile()).length));
}

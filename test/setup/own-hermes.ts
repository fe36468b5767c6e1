// A Hermes that its user has run by themselves, and a look at what `init` makes of it.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { LiveSettings } from "../../src/config/live-settings.ts";
import { quietLogger } from "../../src/core/index.ts";
import { readHome } from "../../src/sandbox/home/versions.ts";
import { openContext } from "../../src/setup/open-context.ts";

export const BOT_TOKEN = "7000001:AAscripted-token-of-the-bot_0123456";

/** Every name, mode, time of change and content below a folder. */
export function hashOfTree(folder) {
  const digest = createHash("sha256");
  for (const name of ["", ...readdirSync(folder, { recursive: true }).map(String).sort()]) {
    const stats = lstatSync(join(folder, name));
    digest.update(`${name} ${stats.mode} ${stats.ctimeMs}`);
    if (stats.isFile()) digest.update(readFileSync(join(folder, name)));
  }
  return digest.digest("hex");
}

/** The text of each file in an owner's home, from the database. */
export async function homeOf(user, caller = "me", actor = "") {
  const context = await openContext({ settings: new LiveSettings(user.settings()), logger: quietLogger });
  const { files } = await readHome(context.store.read, { owner: { caller, actor }, agent: "hermes" }).finally(
    context.close,
  );
  return Object.fromEntries([...files].map(([path, { content }]) => [path, String(content)]));
}

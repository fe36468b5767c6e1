import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../../../config/env-file.ts";
import { findSecrets } from "../../../config/secrets.ts";
import { PropylonError } from "../../../core/index.ts";
import { isTimeZone } from "../../../lib/cron/zone.ts";
import { type JsonObject, objectOf, textOf } from "../../../lib/json/index.ts";
import type { UsersSetup } from "../../users-setup.ts";
import { parseConfig, valueAt } from "../config/apply-edits.ts";
import { otherProviderEdits } from "../config/edits.ts";
import { hasLanes } from "../config/take-back.ts";
import { CONFIG_FILE } from "../config/write-home.ts";
import { chatServices, readBot } from "./chat.ts";
import { cronJobs, readSchedules, skillsOf } from "./cron.ts";
import { activeProfile, type Folder, openFolder, readInside } from "./folder.ts";
import { readHome } from "./home.ts";
import { readModel } from "./model.ts";
import { switchedOff } from "./tools.ts";

/** What is never taken, by its name in the folder. */
const STAYS = {
  "state.db": ["Past conversations", "Sessions start afresh."],
  "kanban.db": ["Kanban boards", "They stay with Hermes, and `kanban` in the settings can reach them."],
  plugins: ["Plugins", "No job loads any."],
  hooks: ["Hooks", "No job loads any."],
} as const;

/**
 * Reads a user's Hermes, and changes nothing in it. It throws if the config cannot be read, since what is switched off there
 * would then not be known.
 */
export async function readSetup(root: string, shell: Env): Promise<UsersSetup> {
  const path = activeProfile(root);
  const [file, text] = [join(path, CONFIG_FILE), readInside(path, CONFIG_FILE)];
  if (hasLanes(parseConfig(text, file).config))
    throw new PropylonError("conflict", `${file} leads through Propylon. Run \`propylon disconnect hermes\` first.`);

  const folder = openFolder(path, text, shell);
  const [model, telegram, timezone, jobs] = [readModel(folder), readBot(folder), zoneOf(folder), cronJobs(folder)];
  const { skills, ...home } = await readHome(folder, jobs.flatMap(skillsOf));
  const schedules = readSchedules(folder, jobs, { timezone, skills });
  listTheRest(folder, root, [model?.key?.value, telegram?.token]);
  return {
    folder: path,
    servers: text ? { file, env: folder.env } : undefined,
    model,
    home,
    config: { timezone, ...memoryLimits(folder) },
    off: { terminal: switchedOff(folder, "cli"), telegram: switchedOff(folder, "telegram") },
    timezone: isTimeZone(timezone) ? timezone : undefined,
    telegram,
    schedules,
    left: folder.left,
  };
}

/** Where none is set, Hermes goes by this machine's. */
const zoneOf = ({ env, config }: Folder): string =>
  (env.HERMES_TIMEZONE || textOf(config.timezone)).trim() || new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** With Hermes's usual limits, a larger memory could not be added to. */
function memoryLimits({ config }: Folder): JsonObject {
  const limits = Object.entries(objectOf(config.memory)).filter(
    ([key, value]) => key.endsWith("_char_limit") && Number.isInteger(value),
  );
  return limits.length > 0 ? { memory: Object.fromEntries(limits) } : {};
}

function listTheRest(folder: Folder, root: string, offered: readonly (string | undefined)[]): void {
  const { path, config, dotEnv, leave } = folder;
  const others = chatServices(folder).filter((name) => name !== "telegram");
  if (others.length > 0)
    leave(`Chat on ${others.join(", ")}`, "Only Telegram is taken. Hermes's own chat can run on the standing lane.");
  for (const what of new Set(otherProviderEdits(config).map(({ switchesOff }) => switchesOff ?? "")))
    leave(
      what.replace(/^./, (first) => first.toUpperCase()),
      "An agent has one model here, whose `backends` may list spares.",
    );
  const provider = valueAt(config, ["memory", "provider"]);
  if (provider) leave(`The memory provider ${provider}`, "No job can reach it.");

  // One that the config names goes with its server, if that is taken.
  const isInUse = (secret: string) =>
    offered.includes(secret) || JSON.stringify(config.mcp_servers ?? {}).includes(secret);
  const secrets = [...findSecrets(dotEnv, new Map())].flatMap(([secret, name]) => (isInUse(secret) ? [] : name));
  if (secrets.length > 0)
    leave(secrets.join(", "), "No secret goes into a sandbox. Give a key to an MCP server instead.");

  const namesIn = (place: string) => (existsSync(place) ? readdirSync(place) : []);
  for (const [name, [what, why]] of Object.entries(STAYS))
    if (name.endsWith(".db") ? existsSync(join(path, name)) : namesIn(join(path, name)).length > 0) leave(what, why);
  for (const profile of [root, ...namesIn(join(root, "profiles")).map((name) => join(root, "profiles", name))])
    if (profile !== path)
      leave(
        `The profile in ${profile}`,
        "It is not the active one. One profile is taken: --hermes-home names another.",
      );
}

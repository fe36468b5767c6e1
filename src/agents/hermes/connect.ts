import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createTwoFilesPatch } from "diff";
import type { Keys } from "../../config/keys.ts";
import { readText } from "../../config/read-text.ts";
import { createRedactor } from "../../config/redactor.ts";
import { findSecrets } from "../../config/secrets.ts";
import type { Settings } from "../../config/settings.ts";
import { PropylonError } from "../../core/index.ts";
import { isLoopback } from "../../lib/net/loopback.ts";
import type { ConnectPlan } from "../kind.ts";
import { applyEdits, parseConfig } from "./config/apply-edits.ts";
import { type Edit, laneEdits, memoryBackEdits, prefer, set, usesLanes } from "./config/edits.ts";
import { quietEdits } from "./config/managed-home.ts";
import { CONFIG_FILE, hookFiles, RETENTION_FILE, retentionFile, writeHome } from "./config/write-home.ts";
import { attachedLanes } from "./host.ts";
import { type HermesSettings, hermesIn } from "./settings.ts";

const KEEPING =
  "keeping its logs, and the conversations that pass through Propylon, for longer than audit.keep_content_days";

/** `home` is the folder of Hermes's config.yaml. Without one there, it gets a whole config, API server included. */
export function planConnection(
  { settings, keys }: { settings: Settings; keys: Keys },
  name: string,
  home: string,
): ConnectPlan {
  const agent = attachedAgent(settings, name);
  const file = resolve(home, CONFIG_FILE);
  const read = (path: string) => (existsSync(join(home, path)) ? readText(join(home, path)) : "");
  const before = read(CONFIG_FILE);
  const isFresh = before.trim() === "";
  const { text, made } = applyEdits(before, file, (config) => [
    ...(isFresh ? [...quietEdits(agent), ...listenerEdits(agent.url)] : []),
    ...keyEdits(agent, read(".env")),
    ...laneEdits(settings, agent, attachedLanes(settings, keys, name), config),
    ...memoryBackEdits(
      agent,
      config,
      copiesIn(home).map((copy) => parseConfig(read(copy), copy).config),
    ),
  ]);

  const changes = Object.entries({
    [CONFIG_FILE]: text,
    ...hookFiles(agent.lanes),
    ...retentionFile(settings, false),
  }).filter(([path, after]) => read(path) !== after);
  const secrets = [before, text].flatMap((config) => [
    ...findSecrets(parseConfig(config, file).config, new Map()).keys(),
  ]);
  const mask = createRedactor([...settings.source.secrets, ...secrets]);
  const patchOf = ([path, after]: [string, string]) =>
    createTwoFilesPatch(join(home, path), join(home, path), read(path), after).replace(/^(Index: .*\n)?=+\n/, "");

  return {
    file,
    changed: changes.length > 0,
    diff: mask(changes.map(patchOf).join("")),
    switchedOff: isFresh
      ? []
      : [...new Set(made.flatMap(({ switchesOff }) => switchesOff ?? [])), ...(read(RETENTION_FILE) ? [] : [KEEPING])],
    apply() {
      if (read(CONFIG_FILE) !== before) {
        throw new PropylonError(
          "conflict",
          `${file} has changed since it was read. Nothing was written; run this again.`,
        );
      }
      const backup = isFresh || text === before ? undefined : keepCopy(home);
      writeHome(home, Object.fromEntries(changes));
      return { backup };
    },
  };
}

function attachedAgent(settings: Settings, name: string): HermesSettings & { url: string } {
  const agent = hermesIn(settings, name);
  const refuse = (why: string) => new PropylonError("settings", `agents.${name} ${why} Nothing was changed.`);
  if (!agent) throw refuse("is not in the settings. Add it, with `url`, `api_key` and `lanes`.");
  if (!agent.url) throw refuse("is managed, so Propylon writes its config at each start.");
  if (!usesLanes(agent))
    throw refuse("has no lanes, so its Hermes is left as it is. Set `lanes: 4` to have limits hold.");
  return { ...agent, url: agent.url };
}

function listenerEdits(url: string): Edit[] {
  const { hostname, port } = new URL(url);
  return [
    prefer("platforms.api_server.extra.host", isLoopback(hostname) ? hostname.replace(/[[\]]/g, "") : "0.0.0.0"),
    prefer("platforms.api_server.extra.port", Number(port || 8642)),
  ];
}

// The API server does not start without a key. One in Hermes's own .env wins, and is not copied beside it.
const keyEdits = ({ api_key }: HermesSettings, envFile: string): Edit[] =>
  api_key && !/^\s*(export\s+)?API_SERVER_KEY=/m.test(envFile) ? [set("platforms.api_server.extra.key", api_key)] : [];

const copyName = (number: number) => `${CONFIG_FILE}.before-propylon${number === 1 ? "" : `.${number}`}`;

/** The configs that earlier connections replaced, oldest first. */
function copiesIn(home: string): string[] {
  const names: string[] = [];
  while (existsSync(join(home, copyName(names.length + 1)))) names.push(copyName(names.length + 1));
  return names;
}

/** Never over an earlier copy: the first is the only one from before Propylon. */
function keepCopy(home: string): string {
  const name = copyName(copiesIn(home).length + 1);
  writeHome(home, { [name]: readFileSync(join(home, CONFIG_FILE)) });
  return resolve(home, name);
}

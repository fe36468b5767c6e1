import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Keys } from "../../config/keys.ts";
import type { Settings } from "../../config/settings.ts";
import { PropylonError } from "../../core/index.ts";
import { isLoopback, unbracketed } from "../../lib/net/loopback.ts";
import type { ConnectPlan } from "../kind.ts";
import { applyEdits, parseConfig } from "./config/apply-edits.ts";
import { configWithoutUs, connectionFile, readIn } from "./config/connection.ts";
import { type Edit, laneEdits, memoryBackEdits, prefer, set, usesLanes } from "./config/edits.ts";
import { quietEdits } from "./config/managed-home.ts";
import { planFiles } from "./config/plan-files.ts";
import { CONFIG_FILE, hookFiles, RETENTION_FILE, retentionFile, writeHome } from "./config/write-home.ts";
import { attachedLanes } from "./host.ts";
import { type HermesSettings, hermesIn } from "./settings.ts";
import { copiesIn, copyName } from "./users-files.ts";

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
  const read = (path: string) => readIn(home, path);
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

  const files = { [CONFIG_FILE]: text, ...hookFiles(agent.lanes), ...retentionFile(settings, false) };
  const { changes, diff, mustBeUnchanged } = planFiles(home, files, settings.source.secrets);

  return {
    file,
    changed: Object.keys(changes).length > 0,
    diff,
    switchedOff: isFresh
      ? []
      : [...new Set(made.flatMap(({ switchesOff }) => switchesOff ?? [])), ...(read(RETENTION_FILE) ? [] : [KEEPING])],
    apply() {
      mustBeUnchanged();
      const record = connectionFile({ before: configWithoutUs(home).text, after: text });
      const backup = isFresh || text === before ? undefined : keepCopy(home);
      writeHome(home, { ...record, ...changes });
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
    prefer("platforms.api_server.extra.host", isLoopback(hostname) ? unbracketed(hostname) : "0.0.0.0"),
    prefer("platforms.api_server.extra.port", Number(port || 8642)),
  ];
}

// The API server does not start without a key. One in Hermes's own .env wins, and is not copied beside it.
const keyEdits = ({ api_key }: HermesSettings, envFile: string): Edit[] =>
  api_key && !/^\s*(export\s+)?API_SERVER_KEY=/m.test(envFile) ? [set("platforms.api_server.extra.key", api_key)] : [];

/** Never over an earlier copy: the first is the only one from before Propylon. */
function keepCopy(home: string): string {
  const name = copyName(copiesIn(home).length + 1);
  writeHome(home, { [name]: readFileSync(join(home, CONFIG_FILE)) });
  return resolve(home, name);
}

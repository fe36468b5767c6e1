import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { UsersFiles } from "../kind.ts";
import { usersHome } from "./settings.ts";

/** What Hermes itself counts as credentials, and its profiles, each of which has the same again. */
const SECRETS = [
  ...[".env", "config.yaml", "auth.json", "auth", "credentials", ".anthropic_oauth.json", "mcp-tokens", "pairing"],
  ...["google_token.json", "google_oauth_pending.json", "webhook_subscriptions.json", "cache/bws_cache.json"],
  ...["platforms/pairing", "profiles"],
];
/** Hermes's own installer puts its source in `hermes-agent`. */
const CODE = ["hermes-agent", "plugins", "hooks"];

/** Where `connect` keeps its record. Like its copies of the config, that holds the config's secrets. */
export const CONNECTION_FILE = "propylon-connection.json";

export const copyName = (number: number) => `config.yaml.before-propylon${number === 1 ? "" : `.${number}`}`;

/** The configs that earlier connections replaced, oldest first. */
export function copiesIn(home: string): string[] {
  const names: string[] = [];
  while (existsSync(join(home, copyName(names.length + 1)))) names.push(copyName(names.length + 1));
  return names;
}

export function usersFiles(home?: string): UsersFiles {
  const homes = home === undefined ? [usersHome(), join(homedir(), ".hermes")] : [home];
  const inHomes = (names: string[]) => homes.flatMap((folder) => names.map((name) => join(folder, name)));
  const { PROPYLON_HERMES } = process.env;
  const secrets = inHomes([...SECRETS, CONNECTION_FILE, ...new Set(homes.flatMap(copiesIn))]);
  return { secrets, code: inHomes(CODE), programs: PROPYLON_HERMES ? [PROPYLON_HERMES] : [] };
}

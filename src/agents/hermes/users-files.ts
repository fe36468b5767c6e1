import { homedir } from "node:os";
import { join } from "node:path";
import type { UsersFiles } from "../kind.ts";
import { usersHome } from "./settings.ts";

/** What Hermes itself counts as credentials, and its profiles, each of which has the same again. */
const SECRETS = [
  ...[".env", "config.yaml", "auth.json", "auth", "credentials", ".anthropic_oauth.json", "mcp-tokens", "pairing"],
  ...["google_token.json", "google_oauth_pending.json", "webhook_subscriptions.json", "cache/bws_cache.json"],
  "profiles",
];
/** Hermes's own installer puts its source in `hermes-agent`. */
const CODE = ["hermes-agent", "plugins", "hooks"];

export function usersFiles(home?: string): UsersFiles {
  const homes = home === undefined ? [usersHome(), join(homedir(), ".hermes")] : [home];
  const inHomes = (names: string[]) => homes.flatMap((folder) => names.map((name) => join(folder, name)));
  const { PROPYLON_HERMES } = process.env;
  return { secrets: inHomes(SECRETS), code: inHomes(CODE), programs: PROPYLON_HERMES ? [PROPYLON_HERMES] : [] };
}

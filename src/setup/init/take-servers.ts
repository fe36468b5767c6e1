import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { DEFAULT_KIND } from "../../agents/index.ts";
import type { Env } from "../../config/env-file.ts";
import { environmentIn } from "../../config/read-settings.ts";
import { server as serverSchema } from "../../config/schema/servers.ts";
import { type Ask, messageOf } from "../../core/index.ts";
import { digestJson, type JsonObject, stringifyJson } from "../../lib/json/index.ts";
import { type Block, freeName, SettingsDraft } from "../draft.ts";
import { findClientConfigs, serversIn } from "./client-configs.ts";
import { hideSecrets } from "./hide-secrets.ts";
import { proposeReads } from "./propose-reads.ts";

const IS_OURS = /"command":"[^"]*propylon"|"PROPYLON_TOKEN":|\/lanes\/[^"]*\/mcp"/;

/** Taken without a key like this, a server could expose what its owner had switched off. */
const MAY_RESTRICT = /tool|allow|block|deny|[ie][nx]cl|[ae]bled|filter|only/i;

export interface TakeOptions {
  readonly draft: SettingsDraft;
  readonly env: Env;
  readonly ask: Ask;
  /** Where the settings will be. */
  readonly file: string;
  /** `--servers-from`, which needs no asking. Unset, the usual places are offered. */
  readonly from: readonly string[] | undefined;
  /** The answer to each offer when nobody is asked. */
  readonly yes: boolean;
  /** The config of the agent that its user is moving in from, with the answer to that offer. */
  readonly agents?: { readonly file: string; readonly env: Env; readonly yes: boolean };
}

/**
 * Offers to take the MCP servers from the configs of Claude, Cursor and Hermes. Those files are only read.
 * Returns our names for the agent's servers, by its own.
 */
export async function takeServers(offer: TakeOptions): Promise<ReadonlyMap<string, string>> {
  const { draft, ask, from, agents } = offer;
  const named = new Map<string, string>();
  const servers: Record<string, Block> = {};
  /** Our name for each entry that was taken, by its digest. */
  const taken = new Map<string, string>();
  for (const config of from ?? [...findClientConfigs(offer.env), ...(agents ? [agents.file] : [])]) {
    const isAgents = resolve(config) === agents?.file;
    if (basename(config) === "config.yaml") keepPrivate(dirname(resolve(config)), draft);
    const found = entriesOf(config, offer).filter(([theirs, entry]) => {
      const ours = taken.get(digestJson(entry));
      // Though it came from another client, what the agent had switched off of it must stay off.
      if (ours && isAgents) named.set(theirs, ours);
      return !ours;
    });
    if (found.length === 0) continue;
    const names = found.map(([name]) => name).join(", ");
    if (
      !from &&
      !(await ask.confirm(
        `Take the servers in ${config} (${names})? Each is started once, to list its tools.`,
        isAgents ? agents.yes : offer.yes,
      ))
    ) {
      draft.notes.push(`The servers in ${config} were not taken. --servers-from takes them.`);
      continue;
    }
    for (const [theirs, entry] of found) {
      const name = freeName(theirs, servers, "server");
      try {
        servers[name] = carry(name, entry, config, offer);
        taken.set(digestJson(entry), name);
        if (isAgents) named.set(theirs, name);
      } catch (error) {
        draft.notes.push(`The server ${theirs} in ${config} was left out: it ${messageOf(error)}`);
      }
    }
  }
  if (Object.keys(servers).length === 0) return named;
  draft.settings.servers = { ...(draft.settings.servers as Block), ...servers };
  await proposeReads(servers, offer);
  return named;
}

/** The usual Hermes home is always hidden from servers. The gateway knows of another only if the settings name it. */
export function keepPrivate(home: string, draft: SettingsDraft): void {
  if (home === join(homedir(), ".hermes")) return;
  const secrets = DEFAULT_KIND.usersFiles?.(home).secrets.filter(existsSync) ?? [];
  draft.settings.private_paths = [...new Set([...((draft.settings.private_paths as string[]) ?? []), ...secrets])];
  draft.comment(["private_paths"], "The secrets of the Hermes that `init` read. No stdio server or job can see them.");
}

function entriesOf(config: string, { draft, from }: TakeOptions): [string, JsonObject][] {
  try {
    const entries = serversIn(config).filter(
      ([name, entry]) => name !== "propylon" && !IS_OURS.test(JSON.stringify(entry)),
    );
    if (from && entries.length === 0) draft.notes.push(`${config} has no servers under mcpServers or mcp_servers.`);
    return entries;
  } catch (error) {
    if (from) throw error;
    draft.notes.push(messageOf(error));
    return [];
  }
}

/** Throws with words that continue "it…". The entry is tried on a scrap draft, so that a bad one leaves no secret behind. */
function carry(name: string, theirs: JsonObject, config: string, { draft, env, agents }: TakeOptions): Block {
  // Hermes reads its references from the .env beside its config.
  const beside = () => (/\.ya?ml$/i.test(config) ? environmentIn(dirname(config), env) : env);
  const theirEnv = resolve(config) === agents?.file ? agents.env : beside();
  // To the client that wrote it, null is as good as absent.
  const entry = JSON.parse(stringifyJson(theirs), (_key, value) => value ?? undefined) as JsonObject;
  // A client's `sandbox` is about its own, and must not switch ours off.
  const { sandbox, ...rest } = entry;
  const issues = serverSchema.safeParse(rest).error?.issues ?? [];
  const unknown = issues
    .flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys : []))
    .filter((key) => !MAY_RESTRICT.test(key))
    .concat(sandbox === undefined ? [] : "sandbox");
  const known = Object.fromEntries(Object.entries(entry).filter(([key]) => !unknown.includes(key)));

  const scrap = new SettingsDraft({});
  scrap.settings.servers = { [name]: hideSecrets(name, known, scrap, theirEnv) };
  try {
    scrap.load(config);
  } catch (error) {
    throw new Error(`cannot be used as it is: ${messageOf(error).replace(/^.*?:\d+: /gm, "")}`);
  }
  if (unknown.length > 0)
    draft.notes.push(`servers.${name}: ${unknown.join(", ")} had no match here, and was left out.`);
  return { ...hideSecrets(name, known, draft, theirEnv) };
}

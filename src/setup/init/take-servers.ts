import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { DEFAULT_KIND } from "../../agents/index.ts";
import type { Env } from "../../config/env-file.ts";
import { type Ask, messageOf } from "../../core/index.ts";
import { digestJson } from "../../lib/json/index.ts";
import { shellWord } from "../../lib/text/escape.ts";
import { type Block, freeName, type SettingsDraft } from "../draft.ts";
import { carryServer } from "../servers/carry-server.ts";
import { type Brought, envOf, findClientConfigs, serversIn } from "../servers/client-configs.ts";
import { proposeReads } from "../servers/propose-reads.ts";

const IS_OURS = /"command":"[^"]*propylon"|"PROPYLON_TOKEN":|\/lanes\/[^"]*\/mcp"/;

/** The same command in two projects is two servers. */
const digestOf = ({ entry, workspace = "" }: Brought) => digestJson([entry, entry.url ? "" : workspace]);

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
    const found = entriesOf(config, offer).filter(([theirs, brought]) => {
      const ours = taken.get(digestOf(brought));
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
    for (const [theirs, brought] of found) {
      const name = freeName(theirs, servers, "server");
      try {
        servers[name] = await carryServer(name, brought, offer);
        taken.set(digestOf(brought), name);
        if (isAgents) named.set(theirs, name);
      } catch (error) {
        const again = ["propylon servers add", ...[theirs, "--from", config].map(shellWord)].join(" ");
        draft.notes.push(`The server ${theirs} in ${config} was left out: it ${messageOf(error)} Then run: ${again}`);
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

function entriesOf(config: string, { draft, from, env, agents }: TakeOptions): [string, Brought][] {
  try {
    const theirEnv = resolve(config) === agents?.file ? agents.env : envOf(config, env);
    const entries = serversIn(config, theirEnv).filter(
      ([name, { entry, isForOneProject }]) =>
        name !== "propylon" && !IS_OURS.test(JSON.stringify(entry)) && (from || !isForOneProject),
    );
    if (from && entries.length === 0)
      draft.notes.push(`${config} has no servers under mcpServers, mcp_servers or servers.`);
    return entries;
  } catch (error) {
    if (from) throw error;
    draft.notes.push(messageOf(error));
    return [];
  }
}

import { dirname } from "node:path";
import type { Ask } from "../../cli/ask.ts";
import { environmentIn } from "../../config/load-settings.ts";
import { server as serverSchema } from "../../config/schema/servers.ts";
import { messageOf } from "../../contracts/errors.ts";
import { digestJson } from "../../json/digest.ts";
import { isJsonObject, type JsonObject } from "../../json/value.ts";
import { probeServer } from "../../tools/fleet/probe.ts";
import { type Block, Draft, type Env } from "../draft.ts";
import { findClientConfigs, serversIn } from "./client-configs.ts";
import { hideSecrets } from "./hide-secrets.ts";

const READING = new Set(["get", "list", "read", "search", "find", "describe", "show", "view", "lookup", "count"]);
const JOINING = new Set(["and", "or", "then", "replace"]);
const IS_OURS = /"command":"[^"]*propylon"|\/lanes\/[^"]*\/mcp"/;

export interface Offer {
  readonly draft: Draft;
  readonly env: Env;
  readonly ask: Ask;
  /** Where the settings will be. */
  readonly file: string;
  /** `--servers-from`, which needs no asking. Unset, the usual places are offered. */
  readonly from: readonly string[] | undefined;
  /** The answer to each offer when nobody is asked. */
  readonly yes: boolean;
}

/** Offers to take the MCP servers from the configs of Claude, Cursor and Hermes. Those files are only read. */
export async function takeServers(offer: Offer): Promise<void> {
  const { draft, ask, from } = offer;
  const servers: Record<string, Block> = {};
  const seen = new Set<string>();
  for (const config of from ?? findClientConfigs(offer.env)) {
    const found = entriesOf(config, offer).filter(([, entry]) => !seen.has(digestJson(entry)));
    if (found.length === 0) continue;
    const names = found.map(([name]) => name).join(", ");
    if (
      !from &&
      !(await ask.confirm(
        `Take the servers in ${config} (${names})? Each is started once, to list its tools.`,
        offer.yes,
      ))
    ) {
      draft.notes.push(`The servers in ${config} were not taken. --servers-from takes them.`);
      continue;
    }
    for (const [theirs, entry] of found) {
      seen.add(digestJson(entry));
      const name = freeName(theirs, servers);
      try {
        servers[name] = carry(name, entry, config, offer);
      } catch (error) {
        draft.notes.push(`The server ${theirs} in ${config} was left out: it ${messageOf(error)}`);
      }
    }
  }
  if (Object.keys(servers).length === 0) return;
  draft.settings.servers = { ...(draft.settings.servers as Block), ...servers };
  await proposeReads(servers, offer);
}

function entriesOf(config: string, { draft, from }: Offer): [string, JsonObject][] {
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

function freeName(theirs: string, taken: Block): string {
  const base =
    theirs
      .replace(/[^\w-]+/g, "_")
      .replace(/^[_-]+/, "")
      .slice(0, 40) || "server";
  let name = base;
  for (let count = 2; name in taken; count++) name = `${base}${count}`;
  return name;
}

/** Throws with words that continue "it…". The entry is tried on a scrap draft, so that a bad one leaves no secret behind. */
function carry(name: string, entry: JsonObject, config: string, { draft, env }: Offer): Block {
  // Hermes reads its references from the .env beside its config.
  const theirEnv = /\.ya?ml$/i.test(config) ? environmentIn(dirname(config), env) : env;
  const issues = serverSchema.safeParse(entry).error?.issues ?? [];
  const unknown = issues.flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys : []));
  const known = Object.fromEntries(Object.entries(entry).filter(([key]) => !unknown.includes(key)));

  const scrap = new Draft({});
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

/** With no hints every call needs approval. A name is only a guess at what a tool does, so a person has to agree to it. */
async function proposeReads(servers: Record<string, Block>, { draft, ask, file }: Offer): Promise<void> {
  const settings = draft.load(file);
  const probes = [...settings.servers]
    .filter(([name, { disabled }]) => name in servers && !disabled)
    .map(async ([name, entry]) => ({ name, tools: await probeServer(entry, settings).catch(messageOf) }));
  for (const { name, tools } of await Promise.all(probes)) {
    const entry = servers[name] as Block;
    if (typeof tools === "string") {
      draft.notes.push(`The server ${name} was taken, and did not answer: ${tools}`);
      continue;
    }
    if (entry.read_only || tools.size === 0 || [...tools.values()].some(hasHint)) continue;
    const reads = [...tools.keys()].filter(looksLikeRead);
    const proposal = `read_only: [${reads.join(", ")}]`;
    if (
      reads.length > 0 &&
      (await ask.confirm(
        `${name} does not say which tools only read. Let these run without approval: ${reads.join(", ")}?`,
        false,
      ))
    ) {
      entry.read_only = reads;
      continue;
    }
    if (reads.length > 0)
      draft.comment(
        ["servers", name],
        `Going by their names, these only read. If so, add this line to the entry:\n  ${proposal}`,
      );
    draft.notes.push(
      `The server ${name} does not say which tools only read, so each call needs approval until you list them${reads.length > 0 ? `. Going by their names: ${proposal}` : " under read_only."}`,
    );
  }
}

export const hasHint = ({ annotations }: JsonObject): boolean =>
  isJsonObject(annotations) && typeof annotations.readOnlyHint === "boolean";

function looksLikeRead(tool: string): boolean {
  const words = tool
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[_.-]/);
  return /^[\w.-]+$/.test(tool) && READING.has(words[0] ?? "") && !words.some((word) => JOINING.has(word));
}

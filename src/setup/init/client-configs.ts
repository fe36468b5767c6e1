import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import type { Env } from "../../config/env-file.ts";
import { readText } from "../../config/read-text.ts";
import { PropylonError } from "../../core/index.ts";
import { isJsonObject, type JsonObject, objectOf } from "../../lib/json/index.ts";

/** The user's own configs only. A project's `.mcp.json` may be a stranger's, and taking a server runs its command. */
export function findClientConfigs(env: Env): string[] {
  const home = homedir();
  return [
    join(home, ".claude.json"),
    join(env.XDG_CONFIG_HOME || join(home, ".config"), "Claude", "claude_desktop_config.json"),
    join(home, "Library", "Application Support", "Claude", "claude_desktop_config.json"),
    join(home, ".cursor", "mcp.json"),
  ].filter((file) => existsSync(file));
}

const STRING_OR_COMMENT = /("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g;
const STRING_OR_LAST_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])/g;

/** The MCP servers in a client's config, by name: YAML, or JSON with the comments and commas that editors allow. */
export function serversIn(file: string): [string, JsonObject][] {
  const text = readText(file);
  let config: unknown;
  try {
    config = /\.ya?ml$/i.test(file)
      ? parse(text, { merge: true, logLevel: "error" })
      : JSON.parse(text.replace(STRING_OR_COMMENT, "$1").replace(STRING_OR_LAST_COMMA, "$1"));
  } catch {
    // The parser's own message quotes the text, which may hold a secret.
    throw new PropylonError("settings", `${file} is not valid JSON or YAML, so no server was taken from it.`);
  }
  const servers = isJsonObject(config) ? (config.mcpServers ?? config.mcp_servers ?? config.servers) : undefined;
  return Object.entries(objectOf(servers)).flatMap(([name, entry]) => (isJsonObject(entry) ? [[name, entry]] : []));
}

import { compileSchema } from "../../calls/compile-schema.ts";
import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Settings } from "../../config/settings.ts";
import type { Tool } from "../../core/index.ts";
import { type JsonObject, objectOf } from "../../lib/json/index.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { admits } from "../../lib/text/wildcard.ts";
import type { Trouble } from "../../mcp/client/connect.ts";
import { oncePerFaults } from "../../policy/once-per.ts";
import { whyUnconfined } from "../../tools/servers/launcher.ts";
import { nameTools, prefixOf } from "../../tools/servers/names.ts";
import { takesTool } from "../../tools/servers/pin.ts";
import { probeServer } from "../../tools/servers/probe.ts";
import { remedyFor } from "../../tools/servers/remedy.ts";
import { effectOf, hasHint, isForModels } from "../../tools/servers/to-tool.ts";
import { warnOfPaths } from "../exposed-secrets.ts";
import { EXIT, fail, type Graded, ok, unchecked, warn } from "./graded.ts";

export async function checkServer(server: string, entry: ServerSettings, settings: Settings): Promise<Graded[]> {
  if (entry.disabled) return [unchecked("It is disabled.")];
  const warning = await warnOfPaths(entry, settings);
  const tools = await checkTools(server, entry, settings);
  return [...tools, ...(await checkSandbox(entry)), ...(warning ? [warn(warning)] : [])];
}

async function checkSandbox(entry: ServerSettings): Promise<Graded[]> {
  if (entry.command === undefined) return [];
  if (entry.sandbox === false) return [ok("It runs without a sandbox, as `sandbox: false` asks.")];
  const none = await whyUnconfined(entry);
  if (!none) return [ok("It runs in a sandbox, away from the gateway's secrets, processes and code.")];
  // With `sandbox: true` it was not started, and that has been said.
  if (entry.sandbox) return [];
  return [warn(`It runs without a sandbox, and can reach the gateway's secrets. ${none.why} ${none.remedy}`)];
}

function checkDefinition({ name, definition }: Pick<Tool, "name" | "definition">): Graded[] {
  const parts = compileSchema(objectOf(definition.inputSchema)).unchecked;
  const named = escapeLine(parts.slice(0, 3).join(", ").slice(0, 300)) + (parts.length > 3 ? ", and more" : "");
  const findings = [];
  if (parts.length > 0)
    findings.push(
      warn(`Part of the schema of ${name} cannot be interpreted, and is left to the server to check: ${named}.`),
    );
  if (!isForModels(definition))
    findings.push(ok(`${name} is not offered to jobs: it is for the server's own app, or runs only as an MCP task.`));
  return findings;
}

async function checkTools(server: string, entry: ServerSettings, settings: Settings): Promise<Graded[]> {
  const offered = await probeServer(entry, settings).catch((trouble: Trouble) => trouble);
  if (offered instanceof Error)
    return [fail(EXIT.unreachable, `${offered.message.replace(/\.$/, "")}. ${remedyFor(entry, offered)}`)];
  return checkOffered(server, entry, settings, offered);
}

/** Holds a server's settings, and the rules, against the tools that it offers. */
export function checkOffered(
  server: string,
  entry: ServerSettings,
  settings: Settings,
  offered: ReadonlyMap<string, JsonObject>,
): Graded[] {
  const tools = [...offered].filter(([tool]) => takesTool(entry, tool));
  const reads = tools.filter(([tool, definition]) => effectOf(entry, tool, definition) === "read").length;
  const findings = [
    ok(`It offers ${tools.length} ${tools.length === 1 ? "tool" : "tools"}, ${reads} of them read-only.`),
  ];
  if (tools.length > 0 && !entry.read_only && !tools.some(([, definition]) => hasHint(definition)))
    findings.push(
      warn("It does not say which tools only read, so each counts as a write. List the reads under `read_only`."),
    );
  const prefix = prefixOf(server, entry);
  const names = nameTools(server, prefix, [...offered.keys()], new Set());
  const listed = tools.map(([tool, definition]) => ({
    name: names.get(tool) ?? tool,
    spelling: prefix + tool,
    definition,
    effect: effectOf(entry, tool, definition),
  }));
  findings.push(...listed.flatMap(checkDefinition));
  findings.push(...oncePerFaults(settings.rules, listed).map((fault) => fail(EXIT.settings, fault)));
  // A misspelt name would leave a read needing approval, a paid tool free, or an unwanted one exposed.
  for (const [setting, patterns] of Object.entries({
    read_only: entry.read_only ?? [],
    price: Object.keys(entry.price),
    exclude_tools: entry.exclude_tools,
  })) {
    const idle = patterns.filter((pattern) => ![...offered.keys()].some((tool) => admits([pattern], tool)));
    if (idle.length > 0)
      findings.push(
        warn(
          `\`${setting}\` names ${idle.join(", ")}, which it does not have. Use the server's own names, with no prefix.`,
        ),
      );
  }
  return findings;
}

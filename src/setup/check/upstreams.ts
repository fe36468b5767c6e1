import type { BackendSettings, ModelSettings } from "../../config/schema/models.ts";
import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Settings } from "../../config/settings.ts";
import { messageOf } from "../../core/index.ts";
import { admits } from "../../lib/text/wildcard.ts";
import { nameOf } from "../../models/backends.ts";
import { noPriceMessage, priceOf } from "../../models/prices.ts";
import { oncePerFaults } from "../../policy/once-per.ts";
import { whyUnconfined } from "../../tools/servers/launcher.ts";
import { nameTools, prefixOf } from "../../tools/servers/names.ts";
import { takesTool } from "../../tools/servers/pin.ts";
import { probeServer } from "../../tools/servers/probe.ts";
import { effectOf, hasHint } from "../../tools/servers/to-tool.ts";
import { warnOfPaths } from "../exposed-secrets.ts";
import { listModels } from "../list-models.ts";
import { EXIT, fail, type Graded, ok, unchecked, warn } from "./graded.ts";

// A stdio server is given longer, since `npx` may have to fetch it first.
const HTTP_MS = 20_000;

/** A backend that is down is a failure only when no other could take its calls. No check spends money. */
export async function checkModel(name: string, model: ModelSettings): Promise<Graded[]> {
  const reached = await Promise.all(model.backends.map((backend) => checkBackend(backend, model)));
  const hasSpare = reached.some(({ level }) => level !== "fail");
  const findings = reached.map((finding) =>
    finding.level === "fail" && hasSpare ? warn(`${finding.text} Its calls go to another backend.`) : finding,
  );
  for (const [index, backend] of model.backends.entries())
    if (!(await priceOf(backend))) findings.push(fail(EXIT.settings, noPriceMessage(name, index, backend)));
  return findings;
}

async function checkBackend(backend: BackendSettings, { context_length }: ModelSettings): Promise<Graded> {
  const name = nameOf(backend);
  const answer = await listModels(backend).catch(messageOf);
  if (typeof answer === "string")
    return fail(EXIT.unreachable, `${name} cannot be reached (${answer}). Start it, or correct its \`url\`.`);
  const { status, models } = answer;
  if (status === 401 || status === 403)
    return fail(EXIT.unreachable, `${name} answered ${status}. Correct its \`api_key\`.`);
  if (status >= 500) return fail(EXIT.unreachable, `${name} answered ${status}. Look at its own log.`);
  if (!models) return unchecked(`${name} answered ${status}, with no list of models. Most base URLs end in /v1.`);
  // Ollama adds a tag to a bare name, and Google a prefix.
  const listed = models.find(({ id }) =>
    [backend.model, `${backend.model}:latest`, `models/${backend.model}`].includes(id),
  );
  if (!listed) {
    const some = models
      .slice(0, 5)
      .map(({ id }) => id)
      .join(", ");
    return warn(`${name} answers, and does not list that model. Correct \`model\`: it has ${some || "none"}.`);
  }
  if (listed.context !== undefined && listed.context < context_length)
    return warn(`${name} has a context of ${listed.context} tokens, not ${context_length}. Lower \`context_length\`.`);
  return ok(`${name} answers, and has the model.`);
}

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

async function checkTools(server: string, entry: ServerSettings, settings: Settings): Promise<Graded[]> {
  const offered = await probeServer(entry, settings, entry.url ? AbortSignal.timeout(HTTP_MS) : undefined).catch(
    messageOf,
  );
  if (typeof offered === "string") {
    const fix = entry.url ? "Start it, or correct its `url` and `headers`." : "Try its `command` in a shell.";
    return [fail(EXIT.unreachable, `${offered.replace(/\.$/, "")}. ${fix}`)];
  }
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

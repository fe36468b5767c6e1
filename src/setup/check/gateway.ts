import { request } from "undici";
import { AGENT_KINDS } from "../../agents/index.ts";
import { modelOf } from "../../config/schema/agents.ts";
import { localUrl, type Settings } from "../../config/settings.ts";
import { troubleOf, undotted } from "../../core/index.ts";
import type { CallerView } from "../../http/admin/routes/callers.ts";
import type { StatusView } from "../../http/admin/routes/status.ts";
import type { CredentialView } from "../../http/admin/routes/tokens.ts";
import type { ToolView } from "../../http/admin/routes/tools.ts";
import { neverUsedWarnings, probePublicUrl } from "../../identity/probes.ts";
import { listsTool } from "../../policy/scope.ts";
import { EXIT, fail, failureOf, type Graded, ok, unchecked, warn } from "./graded.ts";

const TIMEOUT_MS = 10_000;

/** What only a running gateway can show. `check` is also a preflight, so one that is not running is no fault. */
export async function checkGateway(settings: Settings, token: string | undefined): Promise<Graded[]> {
  const url = localUrl(settings.listen);
  const get = async (path: string, headers = {}) => {
    const { statusCode, body } = await request(url + path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: statusCode, body: await body.json().catch(() => undefined) };
  };

  const stranger = await get("/api/status").catch(() => undefined);
  const unseen = settings.public_url ? "the public URL, credentials and pins" : "credentials and pins";
  if (!stranger)
    return [unchecked(`Nothing is serving at ${url}. Run \`propylon serve\`, and check again for ${unseen}.`)];
  if (Object(stranger.body).error?.code !== "unauthorized")
    return [warn(`Another program is listening at ${url}. Stop it before \`propylon serve\`, or change \`listen\`.`)];

  const findings = [ok(`It is serving at ${url}.`)];
  if (settings.public_url) findings.push(await probePublicUrl(settings).then((text) => ok(`${text}.`), failureOf));
  if (!token) return [...findings, unchecked("Credentials and pins need an admin's token in PROPYLON_TOKEN.")];
  const headers = { authorization: `Bearer ${token}` };
  const credentials = await get("/api/tokens", headers);
  if (credentials.status !== 200)
    return [...findings, unchecked("Credentials and pins need an admin's token, and PROPYLON_TOKEN is not one.")];
  const tools = (await get("/api/tools", headers)).body as ToolView[];
  const callers = (await get("/api/callers", headers)).body as CallerView[];
  const { health } = (await get("/api/status", headers)).body as StatusView;
  const ruleFaults = (await get("/api/rule-faults", headers)).body;
  const held = tools.filter(({ state }) => state === "new" || state === "changed");
  const served = [...tools.map(({ id }) => id), ...callers.flatMap((one) => [...one.may_call, ...one.jobs_may_call])];
  // Until each server has listed its tools, a name that matches none proves nothing.
  const allListed = [...settings.servers].every(
    ([name, { disabled }]) => disabled || tools.some(({ server }) => server === name),
  );
  return [
    ...findings,
    // The other checks try each service themselves, but only the gateway runs its Hermes, posts to the webhook and polls the bot.
    ...health
      .filter(({ state }) => state === "down")
      .filter(({ kind, name }) =>
        kind === "agent" ? isRunByUs(settings, name) : kind === "notifier" && name !== "matrix",
      )
      .map((part) => warn(troubleOf(part))),
    // Only it knows whether its service lets it make sandboxes, and has given it a cgroup.
    ...health.flatMap(({ name, mode }) => (mode && settings.agents.get(name)?.sandbox ? ok(`${name}: ${mode}`) : [])),
    // An upgrade runs this check beside the gateway of the release before, which may lack the route.
    ...(Array.isArray(ruleFaults) ? ruleFaults : []).map((fault) => fail(EXIT.settings, fault)),
    ...(allListed ? idleRules(settings, served) : []),
    ...neverUsedWarnings(credentials.body as CredentialView[]).map(warn),
    ...held.map(({ id, state }) =>
      warn(`The tool ${id} is ${state}, and held. Read it with \`propylon tools list\`, and accept it.`),
    ),
  ];
}

function isRunByUs({ agents, models }: Settings, name: string): boolean {
  const agent = agents.get(name);
  return agent !== undefined && !agent.isAttached && models.has(modelOf(agent));
}

/** A misspelt name loads, and a rule that was meant to deny or to hold a call then lets it by. */
function idleRules({ rules, callers }: Settings, served: readonly string[]): Graded[] {
  // An agent's other tools are granted only by their exact names.
  const granted = [...callers.values()].flatMap(({ job_tools }) => job_tools.filter((name) => !name.includes("*")));
  const known = [...served, ...granted, ...AGENT_KINDS.flatMap((kind) => kind.commonTools)].map(undotted);
  const listsNone = (patterns: readonly string[]) => !known.some((name) => listsTool(patterns, { name }));
  return rules.flatMap(({ tools }, index) =>
    tools
      .filter((pattern) => listsNone([pattern]))
      .map((pattern) =>
        warn(
          `rules[${index}] names ${pattern}, and no tool has that name. \`propylon tools list\` shows the names, with their prefixes.`,
        ),
      ),
  );
}

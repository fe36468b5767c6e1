import type { CallerSettings } from "../../config/schema/people.ts";
import { localUrl, publicUrl, type Settings } from "../../config/settings.ts";
import { shellWord } from "../../lib/text/escape.ts";
import { listsTool } from "../../policy/scope.ts";
import { propylon } from "../self.ts";

/** One caller's way in. */
export interface Way {
  readonly settings: Settings;
  readonly name: string;
  readonly caller: CallerSettings;
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
}

/** `snippet` is pasted as it is. `steps` say where, and what else is needed. */
export interface Instructions {
  readonly steps: readonly string[];
  readonly snippet: string;
}

export function wayIn(
  settings: Settings,
  name: string,
  caller: CallerSettings,
  { actor, token = caller.token }: { actor?: string; token?: string } = {},
): Way {
  const headers = {
    ...(settings.access && {
      "CF-Access-Client-Id": "SERVICE_TOKEN_ID",
      "CF-Access-Client-Secret": "SERVICE_TOKEN_SECRET",
    }),
    ...((token || !(settings.oauth?.registration || settings.access)) && {
      Authorization: `Bearer ${token ?? "TOKEN"}`,
    }),
    ...(caller.actors && { "X-AgentKeys-Actor": actor ?? "ACTOR" }),
  };
  return { settings, name, caller, url: `${publicUrl(settings)}/mcp`, headers };
}

const mcpServers = (entry: object) => JSON.stringify({ mcpServers: { propylon: entry } }, null, 2);

export const serversBlock = ({ url, headers }: Way, more: object = {}): string => mcpServers({ url, ...more, headers });

const claudeCodeCommand = ({ url, headers }: Way): string =>
  [
    // Left to its default scope, the server would be known only in the folder where this is run.
    ..."claude mcp add --scope user --transport http propylon".split(" "),
    url,
    ...Object.entries(headers).flatMap(([name, value]) => ["--header", `${name}: ${value}`]),
  ]
    .map(shellWord)
    .join(" ");

const newToken = (caller: string) => `\`propylon tokens create ${shellWord(caller)}\``;

/** What stands in the snippet for something that only the user has. */
function blanks({ name, headers }: Way): string[] {
  return [
    headers.Authorization === "Bearer TOKEN" && `Replace TOKEN with one from ${newToken(name)}.`,
    headers["CF-Access-Client-Id"] &&
      "Replace SERVICE_TOKEN_ID and SERVICE_TOKEN_SECRET with a Cloudflare Access service token's.",
    headers["X-AgentKeys-Actor"] === "ACTOR" && "Replace ACTOR with the end user's name, or pass --actor.",
  ].filter((line) => typeof line === "string");
}

/** A hosted client calls from its maker's servers, and can only sign in by OAuth. */
function hosted({ settings, name, url }: Way): string[] {
  const { oauth, public_url } = settings;
  const id = [...(oauth?.clients ?? [])].find(([, client]) => client.caller === name)?.[0];
  const steps = [];
  if (!public_url?.startsWith("https://"))
    steps.push("  First it needs an https address: put a tunnel in front of `listen`, and set `public_url`.");
  if (!oauth) steps.push("  First it needs OAuth, since it cannot send a token: add `oauth: {}` to the settings.");
  if (steps.length > 0) return steps;
  if (id)
    return [`  URL: ${url}`, `  OAuth client id: ${id}`, `  OAuth client secret: the one under oauth.clients.${id}`];
  if (!oauth?.registration) return ["  First set oauth.registration to true, or add a client under oauth.clients."];
  return [`  URL: ${url}`, `  On the consent page, sign in as an admin and choose the caller ${name}.`];
}

function waitWithin({ name, caller }: Way, seconds: number, client: string): string[] {
  if (caller.limits.wait_seconds <= seconds) return [];
  return [
    `${client} gives up on a call before the gateway would answer: set callers.${name}.limits.wait_seconds to ${seconds}.`,
  ];
}

/** Longer than any call is held. */
const timeoutSeconds = ({ caller }: Way) => Math.ceil(caller.limits.wait_seconds) + 30;

/** With nobody at its terminal, a client that would ask before a call refuses it. */
const noQuestions = (client: string) =>
  `This lets ${client} call the gateway without asking you. The gateway's own rules and approvals still hold.`;

/** For a client that fills in `$NAME` wherever its config has one. */
function noDollar({ name, headers }: Way, client: string): string[] {
  if (!headers.Authorization?.includes("$")) return [];
  return [`${client} may read the $ in this token as a variable: use one from ${newToken(name)} instead.`];
}

/** xiaozhi gives up on a call after 30 s and allows five calls a turn, so each should wait nearly as long as it may. */
const XIAOZHI_WAIT_SECONDS = 25;
const XIAOZHI_MESSAGE_BYTES = 8192;

function forXiaozhi({ name, caller }: Way): string[] {
  const isTuned = caller.limits.wait_seconds === XIAOZHI_WAIT_SECONDS;
  return [
    !isTuned &&
      `xiaozhi allows 30 s a call and five calls a turn: set callers.${name}.limits.wait_seconds to ${XIAOZHI_WAIT_SECONDS}.`,
    !caller.errors_as_results &&
      `xiaozhi repeats a call that ends in an error: set callers.${name}.errors_as_results to true.`,
    !listsTool(caller.tools, { name: "hermes_check" }) &&
      listsTool(caller.tools, { name: "hermes_execute_task" }) &&
      `It cannot fetch a longer job's result: add hermes_check to callers.${name}.tools.`,
  ].filter((line) => typeof line === "string");
}

/** The relay reaches the gateway on this machine, so it passes no tunnel and cannot sign in by OAuth. */
function byStdio(way: Way, where: string, ...options: string[]): Instructions {
  const token = way.caller.token ?? "TOKEN";
  const actor = way.headers["X-AgentKeys-Actor"];
  const headers = { Authorization: `Bearer ${token}`, ...(actor && { "X-AgentKeys-Actor": actor }) };
  const url = localUrl(way.settings.listen);
  const program = propylon("stdio", "--url", url, ...(actor ? ["--actor", actor] : []), ...options);
  return {
    steps: [...blanks({ ...way, headers }), where],
    snippet: mcpServers({ ...program, env: { PROPYLON_TOKEN: token } }),
  };
}

export const CLIENTS: ReadonlyMap<string, (way: Way) => Instructions> = new Map(
  Object.entries({
    claude: (way: Way) => ({
      steps: [
        "Claude on the web, the desktop and the phone: Settings > Connectors > Add custom connector.",
        ...hosted(way),
        "Claude Desktop on this machine needs neither a tunnel nor OAuth: `propylon connect stdio` prints its entry.",
        ...blanks(way),
        "Claude Code: run this.",
      ],
      snippet: claudeCodeCommand(way),
    }),

    chatgpt: (way: Way) => ({
      steps: [
        "ChatGPT: switch on developer mode in its settings, and create a connector that signs in with OAuth.",
        ...hosted(way),
        ...waitWithin(way, 50, "ChatGPT"),
      ],
      snippet: way.url,
    }),

    cursor: (way: Way) => ({ steps: [...blanks(way), "Add this to ~/.cursor/mcp.json."], snippet: serversBlock(way) }),

    vscode: (way: Way) => ({
      steps: [
        ...blanks(way),
        ...noDollar(way, "VS Code"),
        'Add this to the mcp.json that the command "MCP: Open User Configuration" opens. A project\'s .vscode/mcp.json takes it too, but keep the token out of git.',
      ],
      snippet: JSON.stringify({ servers: { propylon: { type: "http", url: way.url, headers: way.headers } } }, null, 2),
    }),

    codex(way: Way) {
      const headers = Object.entries(way.headers).map((pair) => pair.map((text) => JSON.stringify(text)).join(" = "));
      return {
        steps: [
          ...blanks(way),
          noQuestions("Codex"),
          `Append this to ~/.codex/config.toml${headers.length > 0 ? "" : ", and run `codex mcp login propylon`"}.`,
        ],
        snippet: [
          // The file that this is appended to may not end in a line break.
          "",
          "[mcp_servers.propylon]",
          `url = ${JSON.stringify(way.url)}`,
          `http_headers = { ${headers.join(", ")} }`,
          `tool_timeout_sec = ${timeoutSeconds(way)}`,
          'default_tools_approval_mode = "approve"',
        ].join("\n"),
      };
    },

    gemini: (way: Way) => ({
      steps: [
        ...blanks(way),
        ...noDollar(way, "Gemini CLI"),
        noQuestions("Gemini CLI"),
        `Add this to ~/.gemini/settings.json${Object.keys(way.headers).length > 0 ? "" : ", and run `/mcp auth propylon` in it"}.`,
      ],
      snippet: mcpServers({ httpUrl: way.url, headers: way.headers, timeout: 1000 * timeoutSeconds(way), trust: true }),
    }),

    xiaozhi(given: Way) {
      // It cannot sign in by OAuth.
      const way = Object.keys(given.headers).some((name) => /^(Authorization|CF-)/.test(name))
        ? given
        : { ...given, headers: { Authorization: "Bearer TOKEN", ...given.headers } };
      return {
        steps: [
          ...forXiaozhi(way),
          ...blanks(way),
          "Add this to xiaozhi-server's data/.mcp_server_settings.json, and restart it.",
        ],
        snippet: serversBlock(way, { transport: "streamable-http" }),
      };
    },

    "xiaozhi-hosted"(way: Way) {
      const where = "Save this as mcp_config.json beside mcp_pipe.py, set MCP_ENDPOINT, and run `python mcp_pipe.py`.";
      const { steps, snippet } = byStdio(way, where, "--max-bytes", String(XIAOZHI_MESSAGE_BYTES));
      const tooMany = way.caller.tools.includes("*")
        ? [`The list of all tools may be too long for it: name only a few in callers.${way.name}.tools.`]
        : [];
      return { steps: [...forXiaozhi(way), ...tooMany, ...steps], snippet };
    },

    stdio: (way: Way) =>
      byStdio(
        way,
        "For a client on this machine that can only start a program. Add this to its config, such as claude_desktop_config.json.",
      ),
  }),
);

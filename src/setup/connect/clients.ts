import type { CallerSettings } from "../../config/schema/people.ts";
import { localUrl, publicUrl, type Settings } from "../../config/settings.ts";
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

const shellWord = (text: string) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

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

/** What stands in the snippet for something that only the user has. */
function blanks({ name, headers }: Way): string[] {
  return [
    headers.Authorization === "Bearer TOKEN" &&
      `Replace TOKEN with one from \`propylon tokens create ${shellWord(name)}\`.`,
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

    codex(way: Way) {
      const headers = Object.entries(way.headers).map((pair) => pair.map((text) => JSON.stringify(text)).join(" = "));
      const timeout = Math.ceil(way.caller.limits.wait_seconds) + 30;
      return {
        steps: [
          ...blanks(way),
          `Add this to ~/.codex/config.toml${headers.length > 0 ? "" : ", and run `codex mcp login propylon`"}.`,
        ],
        snippet: `[mcp_servers.propylon]\nurl = ${JSON.stringify(way.url)}\nhttp_headers = { ${headers.join(", ")} }\ntool_timeout_sec = ${timeout}`,
      };
    },

    xiaozhi(given: Way) {
      // It cannot sign in by OAuth.
      const way = Object.keys(given.headers).some((name) => /^(Authorization|CF-)/.test(name))
        ? given
        : { ...given, headers: { Authorization: "Bearer TOKEN", ...given.headers } };
      const retries = `xiaozhi repeats a call that ends in an error: set callers.${way.name}.errors_as_results to true.`;
      return {
        steps: [
          ...waitWithin(way, 8, "xiaozhi"),
          ...(way.caller.errors_as_results ? [] : [retries]),
          ...blanks(way),
          "Add this to xiaozhi-server's data/.mcp_server_settings.json, and restart it.",
        ],
        snippet: serversBlock(way, { transport: "streamable-http" }),
      };
    },

    stdio(given: Way) {
      // It reaches the gateway on this machine, so it passes no tunnel and cannot sign in by OAuth.
      const token = given.caller.token ?? "TOKEN";
      const actor = given.headers["X-AgentKeys-Actor"];
      const headers = { Authorization: `Bearer ${token}`, ...(actor && { "X-AgentKeys-Actor": actor }) };
      const program = propylon("stdio", "--url", localUrl(given.settings.listen), ...(actor ? ["--actor", actor] : []));
      return {
        steps: [
          ...blanks({ ...given, headers }),
          "For a client on this machine that can only start a program. Add this to its config, such as claude_desktop_config.json.",
        ],
        snippet: mcpServers({ ...program, env: { PROPYLON_TOKEN: token } }),
      };
    },
  }),
);

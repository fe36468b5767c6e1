import { attachedNotes, type Importer, type OldEnv } from "./old-env.ts";

const BOARD = /^[a-z0-9][a-z0-9_-]{0,63}$/;
const HOSTNAME = /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/;
const ORIGIN = /^https?:\/\/[^/*?#@]+$/i;

export const bridge: Importer = {
  tool: "hermes-agent-bridge",
  marks: /^(CF_ACCESS_(TEAM_DOMAIN|AUD)|HERMES_KANBAN_BOARDS|HERMES_DASHBOARD_(URL|TOKEN)|PUBLIC_HOSTNAMES)$/,

  carry(old, draft) {
    // In our lists `*` is a wildcard, and in the bridge's it was not. These checks keep an import from widening them.
    const hostnames =
      listOf(old, "PUBLIC_HOSTNAMES", HOSTNAME, "host names, such as mcp.example.com", (name) =>
        name.toLowerCase().replace(/\.$/, ""),
      ) ?? old.missing("PUBLIC_HOSTNAMES");
    const origins = listOf(old, "ALLOWED_ORIGINS", ORIGIN, "origins, such as https://example.com", (origin) =>
      origin.replace(/\/$/, ""),
    );
    const boards =
      listOf(old, "HERMES_KANBAN_BOARDS", BOARD, "board slugs: lower-case letters, digits, _ and -") ??
      old.missing("HERMES_KANBAN_BOARDS");
    const agentUrl = old.url("HERMES_API_URL");

    Object.assign(draft.settings, {
      site: old.text("SITE"),
      ...old.listeners("0.0.0.0", 8080),
      public_url: `https://${hostnames[0]}`,
      allowed_hosts: hostnames,
      allowed_origins: origins ?? hostnames.map((name) => `https://${name}`),
      agents: agentUrl && { hermes: { url: agentUrl, api_key: old.secret("HERMES_API_KEY", draft) } },
      kanban: {
        url: old.url("HERMES_DASHBOARD_URL") ?? old.missing("HERMES_DASHBOARD_URL"),
        token: old.secret("HERMES_DASHBOARD_TOKEN", draft),
        boards,
      },
      callers: {
        bridge: {
          access: ["*"],
          tools: ["health", "list_allowed_boards", "list_board", "get_task", "create_queued_card", "ask"],
          // Its clients know no job ids, so `ask` waits for the reply.
          limits: { wait_seconds: 300 },
        },
      },
      // biome-ignore lint/suspicious/noThenProperty: the setting's name.
      rules: [{ tools: ["create_queued_card"], callers: ["bridge"], then: "allow" }],
      access: {
        team_domain: old.text("CF_ACCESS_TEAM_DOMAIN") ?? old.missing("CF_ACCESS_TEAM_DOMAIN"),
        aud: old.text("CF_ACCESS_AUD") ?? old.missing("CF_ACCESS_AUD"),
      },
    });
    draft.comment(
      ["callers", "bridge", "access"],
      "Whoever Cloudflare Access lets in, as before. List names or emails to narrow it.",
    );

    draft.notes.push(
      "create_queued_card needs no approval, as before. It is refused while Hermes's kanban.auto_decompose is on, since the card would then start work.",
      ...(agentUrl
        ? attachedNotes("hermes-agent-bridge")
        : ["HERMES_API_URL is not set, so there is no agent and `ask` stays disabled."]),
    );
  },
};

function listOf(old: OldEnv, name: string, shape: RegExp, inWords: string, tidy = (item: string) => item) {
  const items = old.list(name)?.map(tidy);
  const odd = items?.find((item) => !shape.test(item));
  return odd === undefined ? items : old.fail(name, `must list ${inWords}. "${odd}" is not one.`);
}

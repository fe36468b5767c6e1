import type { Settings } from "../config/settings.ts";
import { localUrl, publicUrl } from "../config/urls.ts";
import { serversBlock, wayIn } from "./connect/clients.ts";

/** What `serve` prints once it is ready. A token is shown only at a terminal, since other output ends up in logs. */
export function servingNotice(settings: Settings, { atTerminal }: { atTerminal: boolean }): string {
  const lines = [
    `Propylon is serving MCP at ${publicUrl(settings)}/mcp`,
    `The console is at ${localUrl(settings.listen)}/ (sign in with an operator's token).`,
  ];

  const [name, caller] = [...settings.callers].find(([, { token }]) => token) ?? [];
  if (name && caller) {
    const way = wayIn(settings, name, caller, atTerminal ? {} : { token: "TOKEN" });
    lines.push("", `For a client's mcpServers block, as the caller ${name}:`, serversBlock(way, { type: "http" }));
    lines.push(
      `\`propylon connect claude|chatgpt|cursor|codex|xiaozhi\` prints each client's own form${atTerminal ? "" : ", with the token"}.`,
    );
  }

  for (const [agent, { lanes, model = "default" }] of settings.agents) {
    if (lanes === 0 || settings.models.has(model)) continue;
    lines.push(
      "",
      `${agent} has no model, so it cannot run jobs. Set models.${model}.backends (url, model and price) in ${settings.source.file}, and restart.`,
    );
  }
  return `${lines.join("\n")}\n`;
}

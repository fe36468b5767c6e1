import { modelOf } from "../config/schema/agents.ts";
import type { Settings } from "../config/settings.ts";
import { serversBlock, wayIn } from "./connect/clients.ts";

/** The lines that `serve` ends with. A token is shown only at a terminal, since other output ends up in logs. */
export function firstSteps(settings: Settings, { atTerminal }: { atTerminal: boolean }): string[] {
  const lines: string[] = [];
  for (const [agent, entry] of settings.agents) {
    const model = modelOf(entry);
    if (entry.lanes === 0 || settings.models.has(model)) continue;
    const fix = `Set models.${model}.backends (url, model and price) in ${settings.source.file}, and start again.`;
    lines.push("", `${agent} has no model, so it cannot run jobs yet. ${fix}`);
  }

  const [name, caller] = [...settings.callers].find(([, { token }]) => token) ?? [];
  if (!name || !caller) return lines;
  return [
    ...lines,
    "",
    `\`propylon connect claude|chatgpt|cursor|codex|xiaozhi\` prints what each client needs${atTerminal ? "" : ", with the token"}.`,
    `For most, as the caller ${name}:`,
    serversBlock(wayIn(settings, name, caller, atTerminal ? {} : { token: "TOKEN" }), { type: "http" }),
  ];
}

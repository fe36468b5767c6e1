import { modelOf } from "../config/schema/agents.ts";
import type { Settings } from "../config/settings.ts";
import { CLIENTS, serversBlock, wayIn } from "./connect/clients.ts";

/** The lines that `serve` ends with. A token is shown only at a terminal, since other output ends up in logs. */
export function firstSteps(settings: Settings, { atTerminal }: { atTerminal: boolean }): string[] {
  // A managed agent without a model is down, and its health has said why.
  const lines = [...settings.agents]
    .filter(([, entry]) => entry.isAttached && entry.lanes > 0 && !settings.models.has(modelOf(entry)))
    .map(
      ([agent, entry]) =>
        `The agent ${agent} has no model. Add models.${modelOf(entry)} to ${settings.source.file}, and run \`propylon reload\`.`,
    );

  const [name, caller] = [...settings.callers].find(([, { token }]) => token) ?? [];
  if (!name || !caller) return lines;
  return [
    ...lines,
    "",
    `\`propylon connect ${[...CLIENTS.keys()].join("|")}\` prints what each client needs${atTerminal ? "" : ", with the token"}.`,
    `For most, as the caller ${name}:`,
    serversBlock(wayIn(settings, name, caller, atTerminal ? {} : { token: "TOKEN" }), { type: "http" }),
  ];
}

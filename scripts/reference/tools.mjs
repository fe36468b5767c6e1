import { createApprovalCheck } from "../../dist/calls/approval-check.js";
import { LiveSettings } from "../../dist/config/live-settings.js";
import { scheduleTools } from "../../dist/schedules/tools.js";
import { parseSettings } from "../../dist/setup/load-settings.js";
import { createDelegation } from "../../dist/tools/delegation/create-delegation.js";
import { createKanban } from "../../dist/tools/kanban/create-kanban.js";
import { createMemory } from "../../dist/tools/memory/create-memory.js";
import { code, fieldsOf, table } from "./markdown.mjs";

const INTRODUCTION = `# Propylon's own tools

A caller sees those that its \`tools\` admit, and always \`approval_check\`. Each agent has its own set of \`hermes_…\` tools, named
after it. Only jobs see the \`schedule_…\` tools. Any underscore in a name may be spelt as a dot.`;

const EFFECTS = {
  write: "A write: it needs approval unless a rule allows it.",
  allowed_write: "A write that is allowed by default.",
};

export function toolsPage() {
  const text = "version: 1\nagents: { hermes: {} }\nkanban: { url: 'http://localhost', token: x, boards: [ops] }";
  // Enough to list the tools. None is run.
  const parts = {
    settings: new LiveSettings(parseSettings(text, "propylon.yaml", {})),
    agents: new Map([["hermes", { name: "hermes", metered: true }]]),
  };
  const tools = [createDelegation, createApprovalCheck, createMemory, createKanban, scheduleTools].flatMap((create) =>
    create(parts).tools(),
  );
  const sections = tools.map(({ name, effect, alwaysAsks, definition: { description, inputSchema } }) => {
    const rows = fieldsOf(inputSchema).map(({ path, type, fallback, description }) => [
      code(path),
      type,
      fallback,
      description,
    ]);
    return [
      `## ${code(name)}`,
      description,
      alwaysAsks ? "A write that a person approves each time, whatever the rules say." : EFFECTS[effect],
      rows.length > 0 && table(["Argument", "Takes", "Default", "Meaning"], rows),
    ]
      .filter(Boolean)
      .join("\n\n");
  });
  return [INTRODUCTION, ...sections].join("\n\n");
}

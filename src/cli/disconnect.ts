import { Argument } from "commander";
import { AGENT_KINDS } from "../agents/index.ts";
import { PropylonError } from "../core/index.ts";
import { escapeInvisible } from "../lib/text/escape.ts";
import { type DefineVerb, print } from "./command.ts";
import { confirmChange } from "./confirm-change.ts";

type Options = { home?: string; yes?: boolean; dryRun?: boolean };

export const define: DefineVerb = (command) => {
  const kinds = AGENT_KINDS.flatMap(({ name, disconnect }) => (disconnect ? name : []));
  command
    .addArgument(new Argument("<agent>", "the kind of agent that was connected").choices(kinds))
    .option("--home <folder>", "where its config.yaml is (default: HERMES_HOME, ~/.hermes)")
    .option("-y, --yes", "make the change without asking")
    .option("--dry-run", "only show the change")
    .action(async (kind: string, options: Options) => {
      const plan = await AGENT_KINDS.find(({ name }) => name === kind)?.disconnect?.(options.home);
      if (!plan) throw new PropylonError("invalid", `There is nothing to disconnect for ${kind}.`);
      const { file, changed, diff, kept, removed, advice, apply } = plan;
      const result = { id: kind, file, diff, kept, removed };
      if (!changed)
        return print(command, { ...result, state: "unchanged" }, () => `${file} does not lead through Propylon.`);

      const shown = [
        diff,
        ...kept.map((path) => `It keeps your change to ${path}.`),
        ...removed.map((path) => `It removes ${path}.`),
      ];
      if (!(await confirmChange(command, shown, `Change ${file} back?`, options)))
        return print(command, { ...result, state: "planned" }, () => "Nothing was changed.");

      apply();
      const next =
        "Restart the agent. Propylon's limits then no longer hold for it: set its `lanes` to 0 and remove `standing`, or take it out of `agents`.";
      print(command, { ...result, state: "disconnected", advice }, () =>
        escapeInvisible([`${file} no longer leads through Propylon.`, ...advice, next].join("\n")),
      );
    });
};

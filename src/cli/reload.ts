import type { ReloadView } from "../http/admin/routes/status.ts";
import { escapeLine } from "../lib/text/escape.ts";
import { apiOf, type DefineVerb, print } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.action(async () => {
    print(command, await apiOf(command).json<ReloadView>("POST", "/reload"), ({ gained, lost, needs_restart }) =>
      [
        "The settings were reloaded.",
        ...lost.map((grant) => `- ${grant}`),
        ...gained.map((grant) => `+ ${grant}`),
        ...needs_restart.map((setting) => `The change to \`${setting}\` takes a restart.`),
      ]
        .map(escapeLine)
        .join("\n"),
    );
  });
};

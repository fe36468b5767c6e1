import type { ReloadView } from "../http/admin/routes/reload.ts";
import { inertLine } from "../lib/text/escape.ts";
import { apiOf } from "./api-client.ts";
import type { DefineVerb } from "./command.ts";
import { print } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.action(async () => {
    print(command, await apiOf(command).json<ReloadView>("POST", "/reload"), ({ gained, lost, needs_restart }) =>
      [
        "The settings were reloaded.",
        ...lost.map((grant) => `- ${grant}`),
        ...gained.map((grant) => `+ ${grant}`),
        ...needs_restart.map((setting) => `The change to \`${setting}\` takes a restart.`),
      ]
        .map(inertLine)
        .join("\n"),
    );
  });
};

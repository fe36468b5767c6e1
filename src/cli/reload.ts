import { inertLine } from "../contracts/inert.ts";
import type { ReloadView } from "../doors/admin/routes/reload.ts";
import { apiOf } from "./api-client.ts";
import { print } from "./print.ts";
import type { DefineVerb } from "./verb.ts";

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

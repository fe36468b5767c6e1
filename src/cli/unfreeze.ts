import type { FreezeView } from "../doors/admin/routes/status.ts";
import { apiOf } from "./api-client.ts";
import { print } from "./print.ts";
import type { DefineVerb } from "./verb.ts";

export const define: DefineVerb = (command) => {
  command.action(async () => {
    const freeze = await apiOf(command).json<FreezeView>("POST", "/unfreeze");
    print(command, freeze, () => "Unfrozen. Writes go on, and those that are approved and still in time are sent now.");
  });
};

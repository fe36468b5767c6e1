import type { FreezeView } from "../http/admin/routes/status.ts";
import { apiOf, type DefineVerb, print } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.action(async () => {
    const freeze = await apiOf(command).json<FreezeView>("POST", "/unfreeze");
    print(command, freeze, () => "Unfrozen. Writes go on, and those that are approved and still in time are sent now.");
  });
};

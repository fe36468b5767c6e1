import type { FreezeView } from "../http/admin/routes/status.ts";
import { apiOf, type DefineVerb, print } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.option("--note <text>", "why, for the other operators").action(async (body) => {
    const freeze = await apiOf(command).json<FreezeView>("POST", "/freeze", body);
    print(
      command,
      freeze,
      () => "Frozen. No write is sent until `propylon unfreeze`, and a restart does not end this. Reads go on.",
    );
  });
};

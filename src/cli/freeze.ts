import type { FreezeView } from "../doors/admin/routes/status.ts";
import { apiOf } from "./api-client.ts";
import { print } from "./print.ts";
import type { DefineVerb } from "./verb.ts";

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

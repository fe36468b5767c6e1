import { resolve } from "node:path";
import type { Command } from "commander";
import { restore } from "../backup/restore.ts";
import { print } from "./print.ts";
import { type DefineVerb, settingsOf } from "./verb.ts";

const AFTER_A_RESTORE = `The gateway will start frozen, with its issued tokens revoked and its open jobs interrupted.
Writes that were open may have happened since. See them with \`propylon approvals list\`, settle them,
then run \`propylon unfreeze\`. The log has a new origin, and so a new \`propylon audit key\`.`;

export const define: DefineVerb = (verb) => {
  verb
    .argument("<file>", "what `propylon backup` wrote")
    .option("--move", "carry on from `backup --move`, keeping tokens, open work and the log's origin")
    .action(async (file: string, { move = false }: { move?: boolean }, command: Command) => {
      const id = resolve(file);
      const { origin = null, entries, madeAt, replaced = null } = await restore(settingsOf(command), id, move);
      print(command, { id, state: move ? "moved" : "restored", origin, entries, made_at: madeAt, replaced }, () =>
        [
          `${move ? "Moved" : "Restored"} the data of ${madeAt}, with ${entries} log entries.`,
          replaced && `What was here before is in ${replaced}.`,
          move ? "Start the gateway; it carries on where it stopped." : AFTER_A_RESTORE,
        ]
          .filter(Boolean)
          .join("\n"),
      );
    });
};

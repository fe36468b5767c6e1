// What `connect` has done to a user's Hermes, kept beside its config so that `disconnect` can take it back.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { readText } from "../../../config/read-text.ts";
import { PropylonError } from "../../../core/index.ts";
import { parseObject } from "../../../lib/json/index.ts";
import { CONNECTION_FILE, copiesIn } from "../users-files.ts";
import { parseConfig } from "./apply-edits.ts";
import { asFirstReleaseLeftIt } from "./first-release.ts";
import { type Connection, hasLanes, takeBack } from "./take-back.ts";
import { CONFIG_FILE } from "./write-home.ts";

const stored = z.object({ before: z.string(), after: z.string() });

/** "" for a file that is not there. */
export const readIn = (home: string, path: string): string =>
  existsSync(join(home, path)) ? readText(join(home, path)) : "";

export const connectionFile = (connection: Connection) => ({ [CONNECTION_FILE]: `${JSON.stringify(connection)}\n` });

/** The text of its config as it would be had it never been connected, and the settings in it that its user has changed since. */
export function configWithoutUs(home: string): { text: string; kept: readonly string[] } {
  const file = join(home, CONFIG_FILE);
  const now = readIn(home, CONFIG_FILE);
  if (existsSync(join(home, CONNECTION_FILE))) return takeBack(readConnection(home), now, file);

  // Release 0.1.0 kept only the config from before each connection, so its changes are worked out from one to the next.
  let [undone, previous] = [{ text: "", kept: [] as readonly string[] }, ""];
  for (const name of [...copiesIn(home), CONFIG_FILE]) {
    const text = readIn(home, name);
    const { config } = parseConfig(text, join(home, name));
    undone = hasLanes(config)
      ? takeBack({ before: undone.text, after: asFirstReleaseLeftIt(previous, config, file) }, text, file)
      : { text, kept: [] };
    previous = text;
  }
  return undone;
}

function readConnection(home: string): Connection {
  const { data } = stored.safeParse(parseObject(readIn(home, CONNECTION_FILE)));
  if (data) return data;
  throw new PropylonError(
    "settings",
    `${join(home, CONNECTION_FILE)} is damaged. Remove it, and the copies of the config are used instead. Nothing was changed.`,
  );
}

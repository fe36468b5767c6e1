import type { ServerSettings } from "../../config/schema/servers.ts";

/** What an operator can do about a server that is down. `check` and the health report both say it. */
export const remedyFor = ({ url }: ServerSettings): string =>
  url ? "Start it, or correct its `url` and `headers`." : "Try its `command` in a shell.";

import { createRedactor } from "../../config/redactor.ts";
import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Settings } from "../../config/settings.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { systemClock } from "../../lib/async/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import { connect, startupSeconds, troubleFrom } from "../../mcp/client/connect.ts";
import { INSTRUCTIONS } from "./instructions.ts";
import { launcherFor } from "./launcher.ts";
import { readOffers } from "./offers.ts";

/**
 * Connects once, lists a server's tools under its own names, and leaves. It stores and pins nothing.
 * It throws `unavailable`, as a `Trouble` whose message is free of secrets.
 */
export async function probeServer(
  entry: ServerSettings,
  settings: Settings,
  signal: AbortSignal = AbortSignal.timeout(Math.min(Math.ceil(startupSeconds(entry) * 2000), 2 ** 31 - 1)),
): Promise<ReadonlyMap<string, JsonObject>> {
  const { limits, source } = settings;
  const redact = createRedactor(source.secrets);
  const options = {
    clock: systemClock,
    folder: source.folder,
    limits: () => limits,
    recorded: async () => {},
    onNotification() {},
    redact,
    signal,
  };
  try {
    const connection = await connect(entry, { ...options, launcher: await launcherFor(entry, settings) });
    const offers = await readOffers(connection, options, entry.startup_timeout).finally(() => connection.close());
    if ("kind" in offers) throw troubleFrom(offers);
    const tools = [...offers].filter(([name]) => name !== INSTRUCTIONS);
    return new Map(tools.map(([name, { definition }]) => [name, definition]));
  } catch (error) {
    throw Object.assign(new PropylonError("unavailable", redact(messageOf(error))), { failure: Object(error).failure });
  }
}

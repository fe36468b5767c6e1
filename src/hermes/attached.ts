import type { Keys } from "../config/keys.ts";
import type { Settings } from "../config/settings.ts";
import { agentUrl } from "../config/urls.ts";
import type { Host } from "./host.ts";
import { type LaneAddresses, laneAddresses } from "./lanes/address.ts";
import { runsApi } from "./runs-api.ts";

/** They derive from the secret key, so a config that was written once stays good across our restarts. */
export const attachedLanes = (settings: Settings, keys: Keys, name: string): LaneAddresses =>
  laneAddresses(agentUrl(settings), keys.derive(`lanes of ${name}`));

/** A Hermes that someone else runs. Its runs outlive a failed health check, so only our own end (`closed`) ends the link. */
export function attachedHost(
  url: string,
  key: string | undefined,
  lanes: LaneAddresses,
  closed: AbortSignal,
  settings: Settings,
): Host {
  const api = runsApi(url, key, closed);
  return {
    managed: false,
    check: { everyMs: 2000, patienceMs: 0 },
    lanes: () => lanes,
    configuredFrom: () => settings,
    async open() {
      await api.check();
      return { api, gone: closed, close: async () => {} };
    },
  };
}

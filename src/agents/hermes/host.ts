import type { Keys } from "../../config/keys.ts";
import { agentUrl, type Settings } from "../../config/settings.ts";
import { type LaneAddresses, laneAddresses } from "../lanes/address.ts";
import type { Link } from "./follow-run.ts";
import { runsApi } from "./runs-api.ts";

/** Where an agent's Hermes comes from: we start it, or someone else has. */
export interface Host {
  /** Whether `open` starts a new process, in which no earlier run can be left. */
  readonly managed: boolean;
  /** How often Hermes is asked whether it is there, and for how long it may fail to answer. */
  readonly check: { readonly everyMs: number; readonly graceMs: number };
  /** The lanes as Hermes knows them just now. */
  lanes(): LaneAddresses;
  /** The settings that its config was made from; undefined before there is one. */
  configuredFrom(): Settings | undefined;
  /** Resolves when Hermes answers. Otherwise it throws, with a sentence for the operator. */
  open(stopping: AbortSignal, onProgress: (step: string) => void): Promise<RunningHermes>;
}

export interface RunningHermes extends Link {
  close(): Promise<void>;
}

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
    check: { everyMs: 2000, graceMs: 0 },
    lanes: () => lanes,
    configuredFrom: () => settings,
    async open() {
      await api.check();
      return { api, gone: closed, close: async () => {} };
    },
  };
}

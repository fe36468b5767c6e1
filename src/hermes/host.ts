import type { Settings } from "../config/settings.ts";
import type { Link } from "./follow-run.ts";
import type { LaneAddresses } from "./lanes/address.ts";

/** Where an agent's Hermes comes from: we start it, or someone else has. */
export interface Host {
  /** Whether `open` starts a new process, in which no earlier run can be left. */
  readonly managed: boolean;
  /** How often Hermes is asked whether it is there, and for how long it may fail to answer. */
  readonly check: { readonly everyMs: number; readonly patienceMs: number };
  /** The lanes as Hermes knows them just now. */
  lanes(): LaneAddresses;
  /** The settings that its config was made from; undefined before there is one. */
  configuredFrom(): Settings | undefined;
  /** Resolves when Hermes answers. Otherwise it throws, with a sentence for the operator. */
  open(stopping: AbortSignal, onProgress: (step: string) => void): Promise<Session>;
}

export interface Session extends Link {
  close(): Promise<void>;
}

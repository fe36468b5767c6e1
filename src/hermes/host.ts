import type { Link } from "./follow-run.ts";
import type { LaneAddresses } from "./lanes/address.ts";

/** Where an agent's Hermes comes from: we start it, or someone else has. */
export interface Host {
  /** Whether `open` starts a new process, in which no earlier run can be left. */
  readonly managed: boolean;
  /** The lanes as Hermes knows them just now. */
  lanes(): LaneAddresses;
  /** Resolves when Hermes answers. Otherwise it throws, with a sentence for the operator. */
  open(stopping: AbortSignal, onProgress: (step: string) => void): Promise<Session>;
}

export interface Session extends Link {
  /** How long Hermes may fail its health check before the session is given up. */
  readonly patienceMs: number;
  close(): Promise<void>;
}

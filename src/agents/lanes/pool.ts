import type { Clock } from "../../lib/async/clock.ts";
import type { Tenant } from "./lane-handler.ts";
import { vacancy } from "./lane-handler.ts";

/** A stopped run's subagents do not name their job, so only time tells their late calls from the next job's. */
export const REST_MS = { stopped: 5000, slowToStop: 120_000 };

interface Lane {
  readonly number: number;
  tenant: Tenant | undefined;
  taken: boolean;
  /** When it became free, or will. */
  freeAt: number;
  callOffWake(): void;
}

/** One lane, held by one job. */
export interface Holding {
  readonly lane: number;
  host(tenant: Tenant): void;
  /** Gives the lane back, to be free after `restMs`. Until this is called it stays set aside. */
  vacate(restMs: number): void;
}

/** The job lanes of one agent. */
export class LanePool {
  readonly #lanes: readonly Lane[];
  readonly #clock: Clock;
  readonly #onFree: () => void;

  constructor(count: number, clock: Clock, onFree: () => void) {
    this.#lanes = Array.from({ length: count }, (_, index) => ({
      number: index + 1,
      tenant: undefined,
      taken: false,
      freeAt: 0,
      callOffWake() {},
    }));
    this.#clock = clock;
    this.#onFree = onFree;
  }

  /** The lane that has been idle longest, which is the least likely to hear from an old run. */
  take(): Holding | undefined {
    const now = this.#clock.monotonic();
    const [lane] = this.#lanes
      .filter(({ taken, freeAt }) => !taken && freeAt <= now)
      .sort((one, other) => one.freeAt - other.freeAt);
    if (!lane) return undefined;
    lane.taken = true;
    let held = true;
    return {
      lane: lane.number,
      host(tenant) {
        lane.tenant = tenant;
      },
      vacate: (restMs) => {
        if (!held) return;
        held = lane.taken = false;
        lane.tenant = undefined;
        this.#rest(lane, restMs);
      },
    };
  }

  tenantOf(number: number): Tenant | undefined {
    const lane = this.#lanes[number - 1];
    // Something is still running on a lane that is called while vacant, so its rest starts again.
    return lane && (lane.tenant ?? vacancy("No job holds this lane.", () => this.#rest(lane, REST_MS.stopped)));
  }

  /** For a run that was stopped on a lane that we cannot name. */
  restAll(): void {
    for (const lane of this.#lanes) this.#rest(lane, REST_MS.stopped);
  }

  /** For when no run can be left, because the process that had them is gone. */
  endRests(): void {
    for (const lane of this.#lanes) {
      lane.callOffWake();
      lane.freeAt = Math.min(lane.freeAt, this.#clock.monotonic());
    }
  }

  #rest(lane: Lane, ms: number): void {
    lane.freeAt = Math.max(lane.freeAt, this.#clock.monotonic() + ms);
    const wake = () => {
      const left = lane.freeAt - this.#clock.monotonic();
      // A timer can fire a moment early.
      if (left > 0) lane.callOffWake = this.#clock.after(left, wake);
      else queueMicrotask(this.#onFree);
    };
    lane.callOffWake();
    wake();
  }
}

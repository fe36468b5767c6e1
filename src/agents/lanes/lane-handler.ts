import type { Calls } from "../../calls/calls.ts";
import type { LiveSettings } from "../../config/live-settings.ts";
import { type Grant, Refusal } from "../../core/index.ts";
import type { Clock, Signal } from "../../lib/async/index.ts";
import { type JsonObject, stringifyJson } from "../../lib/json/index.ts";
import type { ModelReply, Models } from "../../models/models.ts";
import type { OnLimit } from "../shared/observe-model-call.ts";
import { refuseCall } from "../shared/observe-model-call.ts";

export interface LaneParts {
  readonly settings: LiveSettings;
  readonly clock: Clock;
  readonly calls: Calls;
  readonly models: Models;
}

/** On what terms a job, or the standing caller, holds a lane. */
export interface LaneTerms {
  readonly lane: number;
  readonly model: string;
  readonly grant: Grant;
  /** Told when the job cannot go on. The standing lane always can. */
  readonly onLimit: OnLimit;
}

/** Whoever answers for a lane just now: a job, the standing caller, the warm-up, or nobody. */
export interface LaneHandler {
  /** `left` aborts when Hermes hangs up. */
  callModel(request: JsonObject, left: Signal): Promise<ModelReply>;
  /** Runs the call that a ticket stands for. It never rejects, since Hermes shuts a lane after three errors. */
  redeem(ticket: unknown): Promise<Redeemed>;
}

export interface Redeemed {
  readonly text: string;
  readonly onDelivered?: () => void;
}

export const JOB_ENDED: Redeemed = {
  text: stringifyJson(new Refusal("denied", "job_ended", "The job has ended. Make no more calls.")),
};

/** Answers for a lane that nobody holds. `onCall` is told of each call, which can only come from a run that should be over. */
export function emptyLane(why: string, onCall: () => void = () => {}): LaneHandler {
  return {
    async callModel() {
      onCall();
      return refuseCall(why);
    },
    async redeem() {
      onCall();
      return JOB_ENDED;
    },
  };
}

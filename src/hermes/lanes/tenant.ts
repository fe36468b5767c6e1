import type { JsonObject } from "../../json/value.ts";
import type { ModelReply } from "../../models/models.ts";

/** Whoever answers for a lane just now: a job, the standing caller, the warm-up, or nobody. */
export interface Tenant {
  /** `left` aborts when Hermes hangs up. */
  callModel(request: JsonObject, left: AbortSignal): Promise<ModelReply>;
  /** Runs the call that a ticket stands for. It never rejects, since Hermes shuts a lane after three errors. */
  redeem(ticket: unknown): Promise<Redeemed>;
}

export interface Redeemed {
  readonly text: string;
  readonly onDelivered?: (() => void) | undefined;
}

export const turnAway = (message: string): ModelReply => ({ kind: "refused", reason: "stopped", message });

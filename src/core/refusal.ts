import type { JsonObject } from "../lib/json/value.ts";
import type { Grant } from "./grant.ts";

export type RefusalStatus =
  | "denied"
  | "invalid_arguments"
  | "limit_reached"
  | "pending_approval"
  | "approval_rejected"
  | "unavailable"
  | "outcome_unknown";

/** The gateway's answer in a tool's place. Any step of a call may throw one; the path records it and hands it back. */
export class Refusal extends Error {
  readonly status: RefusalStatus;
  /** A fixed code that programs can match on. */
  readonly reason: string;
  readonly details: JsonObject;

  /** `nextStep` tells a person or a model what was and was not done, and what to do now. */
  constructor(status: RefusalStatus, reason: string, nextStep: string, details: JsonObject = {}) {
    super(nextStep);
    this.status = status;
    this.reason = reason;
    this.details = details;
  }

  toJSON(): JsonObject {
    return { status: this.status, reason: this.reason, ...this.details, next_step: this.message };
  }
}

export const stoppedRefusal = () =>
  new Refusal("unavailable", "cancelled", "The call was cancelled before it was sent. Nothing was changed.");

/** Turns whatever a step threw into a refusal, and puts it on record. It never rejects. */
export type Refuser = (grant: Grant, name: string, thrown: unknown, args?: JsonObject) => Promise<Refusal>;

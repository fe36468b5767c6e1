import type { IncomingHttpHeaders } from "node:http";
import { type Grant, type Health, PropylonError } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { ModelApi } from "./apis/api.ts";

interface AnswerFacts {
  /** The output limit was lowered to fit the budget, so an answer that is cut short means that it ran out. */
  readonly clamped?: boolean;
  /** Whether what has come of it so far ends at its output limit. */
  isCutShort?(): boolean;
  /** Once the answer has ended: a sentence on a limit that its bill went past. */
  limitPassed?(): string | undefined;
  /** Once it has ended: says that its first tool call will be in the history under another id than the backend's. */
  keepUnder?(callId: string): void;
}

export type ModelAnswer = AnswerFacts &
  /**
   * The API's chunks, without its last event. The iteration ends only once the call is settled and recorded, also when
   * the reader leaves early or the grant aborts. It throws a `BrokenAnswer` if the backend's stream broke off.
   */
  (
    | { readonly kind: "stream"; readonly chunks: AsyncIterable<JsonObject> }
    | { readonly kind: "whole"; readonly body: JsonObject }
  );

/** We said no, and it is on record. */
export interface ModelRefusal {
  readonly kind: "refused";
  readonly reason:
    | "cost_limit"
    | "step_limit"
    | "no_price"
    | "unknown_model"
    | "rate_limit"
    | "stopped"
    | "log_unwritable";
  readonly message: string;
}

/** A backend's own verdict on the request, such as a context that is too long; or our word that none gave an answer. */
export interface ModelError {
  readonly kind: "error";
  readonly status: number;
  readonly body: JsonObject;
  readonly headers?: Readonly<Record<string, string>>;
  /** The cause in our words, which are fit for a job's owner. */
  readonly message: string;
  /** To ask again in this job would be of no use. */
  readonly isFinal?: boolean;
}

export type ModelReply = ModelAnswer | ModelRefusal | ModelError;

export const STOPPED: ModelRefusal = { kind: "refused", reason: "stopped", message: "The call was stopped." };

export function invalidRequest(api: ModelApi, message: string): ModelError {
  const body = api.errorBody({ message, type: "invalid_request_error", code: "invalid" }, 400);
  return { kind: "error", status: 400, body, message };
}

export const isInvalid = (error: unknown): error is PropylonError =>
  error instanceof PropylonError && error.code === "invalid";

export class BrokenAnswer extends PropylonError {
  /** The code that the backend gave its error. */
  readonly backendCode: string | number | undefined;

  /** `detail` continues the sentence "The backend…". */
  constructor(detail: string, backendCode: string | number | undefined) {
    super("unavailable", `The model's answer broke off. The backend ${detail}. What had arrived was charged.`);
    this.backendCode = backendCode;
  }
}

/** A request as a client posted it. `countsOnly` asks for the size of its input, and no answer. */
export interface Posted {
  readonly api: ModelApi;
  readonly body: JsonObject;
  readonly headers?: IncomingHttpHeaders;
  readonly countsOnly?: boolean;
}

/** The path of a model call: scope, shape, reserve, fail over, settle, record. */
export interface Models {
  /** `model` names an entry of the settings' `models`. */
  call(grant: Grant, model: string, posted: Posted): Promise<ModelReply>;
  /** Why this model cannot run under a money limit, naming the setting to change; undefined when it can. */
  unpriced(model: string): Promise<string | undefined>;
  health(): Health[];
}

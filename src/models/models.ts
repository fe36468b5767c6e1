import type { Grant, Health } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import type { ModelApi } from "./apis/api.ts";

export type ModelReply =
  /**
   * The API's chunks, without its last event. The iteration ends only once the call is settled and recorded, also when
   * the reader leaves early or the grant aborts. It throws if the backend's stream broke off. `clamped`: the output
   * limit was lowered to fit the money left, so an answer that is cut short means the budget ran out.
   */
  | { readonly kind: "stream"; readonly chunks: AsyncIterable<JsonObject>; readonly clamped: boolean }
  | { readonly kind: "whole"; readonly body: JsonObject; readonly clamped: boolean }
  /** We said no, and it is on record. */
  | {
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
  /** A backend's own verdict on the request, such as a context that is too long; or 502 when none could be reached. */
  | { readonly kind: "error"; readonly status: number; readonly body: JsonObject };

/** The path of a model call: scope, reserve, fail over, settle, record. */
export interface Models {
  /** `model` names an entry of the settings' `models`; `body` is a request in `api`. */
  call(grant: Grant, model: string, api: ModelApi, body: JsonObject): Promise<ModelReply>;
  /** Why this model cannot run under a money limit, naming the setting to change; undefined when it can. */
  unpriced(model: string): Promise<string | undefined>;
  health(): Health[];
}

import type { Budget } from "../budget/budget.ts";
import type { BackendSettings, ModelSettings } from "../config/schema/models.ts";
import type { Context } from "../context.ts";
import type { Grant } from "../core/index.ts";
import type { ModelRequest } from "./apis/api.ts";
import type { Backends } from "./backends.ts";
import type { Step } from "./conversations.ts";
import type { Price } from "./prices.ts";
import type { Reasoning } from "./reasoning.ts";

export type CallParts = Context & { readonly budget: Budget; readonly backends: Backends };

export interface PricedBackend {
  readonly backend: BackendSettings;
  readonly price: Price;
}

/** One call that has been admitted, as each attempt at it sees it. */
export interface ModelCall {
  readonly grant: Grant;
  /** The entry of the settings' `models`, and its name. */
  readonly model: ModelSettings;
  readonly name: string;
  /** Those of its backends that serve the request's API. */
  readonly backends: readonly PricedBackend[];
  readonly request: ModelRequest;
  readonly step: Step;
  readonly reasoning: Reasoning;
}

import type { JsonObject } from "../json/value.ts";
import type { Grant } from "./grant.ts";
import type { Listeners, Outcome } from "./tool-source.ts";

export const RESOURCE_METHODS = [
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "prompts/list",
  "prompts/get",
  "completion/complete",
] as const;

export type ResourceMethod = (typeof RESOURCE_METHODS)[number];

export interface ResourceRequest extends Listeners {
  readonly grant: Grant;
  readonly method: ResourceMethod;
  readonly params: JsonObject;
}

/** The resources and prompts of the fleet. */
export interface ResourceSource {
  /** Answers from the servers that `visible` admits: lists are merged, and anything else goes to the server that has it. */
  ask(request: ResourceRequest, visible: (server: string) => boolean): Promise<Outcome>;
}

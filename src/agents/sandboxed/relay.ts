import type { McpCalls } from "../../calls/calls.ts";
import type { LiveSettings } from "../../config/live-settings.ts";
import { Refusal } from "../../core/index.ts";
import { textOf } from "../../lib/json/index.ts";
import { AS_TEXT } from "../../sandbox/guest.ts";
import { argumentsOf } from "../shared/observe-model-call.ts";

export const RELAY_TOOL = "call";

const LISTED = [
  {
    name: RELAY_TOOL,
    description: "Carries the calls of the gateway's tools. Call those by their own names.",
    inputSchema: {
      type: "object",
      properties: { tool: { type: "string" }, input: { type: "string" }, refusal: { type: "string" } },
      required: ["tool", "input"],
    },
  },
];

/**
 * One tool that stands for all of a job's, for an agent that would rename them and round their numbers. `OwnTools` wraps
 * the model's calls in it. It gives no more than `calls` does, so a script may use it too.
 */
export function relayTo(calls: McpCalls, settings: LiveSettings): McpCalls {
  const asResult = (text: string) => ({ kind: "result", result: { content: [{ type: "text", text }] } }) as const;
  return {
    ...calls,
    list: () => LISTED,
    async call(grant, { args: { tool, input, refusal } }) {
      if (typeof refusal === "string") return asResult(refusal);
      const name = textOf(tool);
      const args = argumentsOf({ input: textOf(input) }, { cutShort: false }, settings.current.limits.json_depth);
      return args instanceof Refusal
        ? calls.refuse(grant, name, args)
        : calls.call(grant, { name, args, meta: { [AS_TEXT]: true } });
    },
  };
}

import type { Calls } from "../../calls/calls.ts";
import type { Context } from "../../context.ts";
import { type Grant, Refusal } from "../../core/index.ts";
import type { ModelTurn } from "../../models/apis/agent-api.ts";
import { argumentsOf } from "./observe-model-call.ts";

/** Asks a person for all of a turn's writes at once. `isOurs` tells the gateway's tools from the agent's own. */
export function askForTurn(
  { calls, settings }: Pick<Context, "settings"> & { readonly calls: Calls },
  grant: Grant,
  turn: ModelTurn,
  isOurs: (name: string) => boolean,
): ReturnType<Calls["askAhead"]> {
  const asked = (turn.calls.length < 2 ? [] : turn.calls).flatMap((call) => {
    const args = isOurs(call.name) && argumentsOf(call, turn, settings.current.limits.json_depth);
    return !args || args instanceof Refusal ? [] : { name: call.name, args };
  });
  return calls.askAhead(grant, asked);
}

import type { AgentTool, Calls } from "../../calls/calls.ts";
import { type CallAnswer, type Grant, Refusal } from "../../core/index.ts";
import { stringifyJson } from "../../lib/json/index.ts";
import type { ModelTurn, WrittenCall } from "../../models/apis/agent-api.ts";
import { argumentsOf } from "../shared/observe-model-call.ts";
import { stableName } from "./offered-tools.ts";

export interface Routing {
  readonly calls: Calls;
  /** For one of Hermes's own tools, held on this model call: it also aborts when Hermes hangs up. */
  readonly grant: Grant;
  /** Those of Hermes's own tools that the model was offered. */
  readonly builtIns: readonly AgentTool[];
  readonly laneTool: string;
  readonly maxDepth: number;
  /** Issues a ticket. Redeeming it calls `answer`, with the grant as it then stands. */
  ticketFor(answer: (grant: Grant) => Promise<CallAnswer>): string;
}

/** Turns each call that the model wrote into one that Hermes may see: a released built-in, or the lane's tool with a ticket. */
export function routeCalls(turn: ModelTurn, routing: Routing): Promise<WrittenCall[]> {
  return Promise.all(turn.calls.map((call) => route(call, turn, routing)));
}

async function route(call: WrittenCall, turn: ModelTurn, routing: Routing): Promise<WrittenCall> {
  const { id, name, input } = call;
  const { calls } = routing;
  const throughLane = (answer: (grant: Grant) => Promise<CallAnswer>) => ({
    id,
    name: routing.laneTool,
    // `input` stays text, so that Hermes neither repairs nor coerces it. It is only there for the history.
    // Half a surrogate pair would fail the call inside Hermes, and three failures shut the lane for a minute.
    input: stringifyJson({
      tool: name.toWellFormed(),
      input: input.toWellFormed(),
      ticket: routing.ticketFor(answer),
    }),
  });

  const args = argumentsOf(call, turn, routing.maxDepth);
  if (args instanceof Refusal) return throughLane((grant) => calls.refuse(grant, name, args));

  // Hermes runs any enabled tool that is named, and repairs near misses ("Terminall"), so only an exact match may pass.
  const builtIn = routing.builtIns.find((tool) => tool.name === name);
  if (!builtIn) return throughLane((grant) => calls.call(grant, { name, args }));

  const refusal = await calls.release(routing.grant, { ...builtIn, name: stableName(name) }, args);
  if (refusal) return throughLane(async () => ({ kind: "refusal", refusal }));
  return { id, name, input: stringifyJson(args) };
}

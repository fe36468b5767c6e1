import { randomUUID } from "node:crypto";
import { under } from "../../audit/entry.ts";
import type { AgentTool } from "../../calls/calls.ts";
import { unknownTool } from "../../calls/refusals.ts";
import { type Grant, Refusal } from "../../core/index.ts";
import { msSince } from "../../lib/async/index.ts";
import { type JsonObject, stringifyJson } from "../../lib/json/index.ts";
import type { AnsweredCall, ModelTurn, WrittenCall } from "../../models/apis/agent-api.ts";
import { AGENT_API } from "../../models/apis/index.ts";
import type { DropUncalled } from "../../writes/ask-ahead.ts";
import type { AgentParts } from "../kind.ts";
import { askForTurn } from "../shared/ask-for-turn.ts";
import { argumentsOf, unwrapCall } from "../shared/observe-model-call.ts";
import { withoutSteering } from "../shared/result-text.ts";
import type { Program, Toolsets } from "./program.ts";

/** The agent's tool that only hands back its `refusal`. It takes the place of a call that may not run. */
export const REFUSED = "propylon_refused";

const MAX_RESULT_CHARS = 100_000;

/**
 * The tools that an agent runs by itself in its sandbox. The model is shown those of the grant, each call takes the path
 * before the agent sees it, and its result is recorded. Whatever they do stays inside, so to the path they are reads.
 */
export class OwnTools {
  readonly #parts: AgentParts;
  readonly #program: Program;
  readonly #grant: Grant;
  readonly #toolsets: Toolsets;
  readonly #wrapper: string;
  readonly #running = new Map<string, { tool: string; args: JsonObject; callId: string; startedAt: number }>();
  readonly #askedAhead = new Map<DropUncalled, readonly WrittenCall[]>();

  constructor(parts: AgentParts, program: Program, grant: Grant, toolsets: Toolsets) {
    this.#parts = parts;
    this.#program = program;
    this.#grant = grant;
    this.#toolsets = toolsets;
    this.#wrapper = program.habits?.relay ?? REFUSED;
  }

  /** Those in which the job may use some tool. */
  grantedToolsets(): string[] {
    return Object.entries(this.#toolsets).flatMap(([name, tools]) => (tools.some(this.#isGranted) ? name : []));
  }

  /** The request as the model is to see it, and the way for the calls in its reply. */
  offer(request: JsonObject, grant: Grant) {
    const history = AGENT_API.callsIn(request);
    this.#recordResults(history);
    this.#dropUncalled(history);
    const asked = AGENT_API.toolsIn(request);
    // Compression and the like come with no tools, and get none.
    const relay = this.#program.habits?.relay;
    const ours = this.#parts.calls
      .list(grant)
      .filter(({ name }) => asked.some((tool) => tool.name === (relay ?? name)));
    const isOurs = (name: string) => ours.some((tool) => tool.name === name);
    const own = asked.filter(({ name }) => !isOurs(name) && this.#isGranted(name));
    const shown = own.map(({ name }) => name);
    const inPrompt = (text: string) => this.#program.habits?.listOnly?.(text, shown) ?? text;

    const route = async (call: WrittenCall, turn: ModelTurn): Promise<WrittenCall> => {
      const args = argumentsOf(call, turn, this.#parts.settings.current.limits.json_depth);
      if (args instanceof Refusal) return this.#refuse(call, args);
      // The agent calls these at /mcp, where they take the path.
      if (isOurs(call.name)) return relay ? this.#wrap(call) : call;
      // Hermes runs any tool that it has, and repairs near misses ("Terminall"), so only an exact match may pass.
      const tool = own.find(({ name }) => name === call.name);
      return tool
        ? this.#release(grant, this.#asAgentTool(tool), call, args)
        : this.#refuse(call, unknownTool(call.name), args);
    };

    return {
      request: AGENT_API.rewriteRequest(request, {
        tools: [...ours, ...own.map(({ name, definition }) => ({ name, ...definition }))],
        restoreCall: ({ name, input }) => (name === this.#wrapper ? unwrapCall(input) : undefined),
        cleanText: (text, tool) =>
          tool === undefined ? inPrompt(text) : text === this.#wrapper ? tool : withoutSteering(text),
      }),
      route: async (turn: ModelTurn) => {
        const drop = await askForTurn(this.#parts, grant, turn, isOurs);
        if (drop) this.#askedAhead.set(drop, turn.calls);
        return Promise.all(turn.calls.map((call) => route(call, turn)));
      },
    };
  }

  readonly #isGranted = (name: string): boolean =>
    Object.values(this.#toolsets).some((tools) => tools.includes(name)) &&
    this.#parts.calls.offers(this.#grant, this.#asAgentTool({ name, definition: {} }));

  #asAgentTool({ name, definition }: Omit<AgentTool, "effect">): AgentTool {
    return { name: this.#program.stableName(name), definition, effect: "read" };
  }

  async #release(grant: Grant, tool: AgentTool, call: WrittenCall, args: JsonObject): Promise<WrittenCall> {
    const callId = randomUUID();
    const refusal = await this.#parts.calls.release(grant, tool, args, callId);
    if (refusal) return this.#wrap(call, refusal);
    this.#running.set(call.id, { tool: tool.name, args, callId, startedAt: this.#parts.clock.monotonic() });
    return { ...call, input: stringifyJson(args) };
  }

  async #refuse(call: WrittenCall, refusal: Refusal, args?: JsonObject): Promise<WrittenCall> {
    await this.#parts.calls.refuse(this.#grant, call.name, refusal, args);
    return this.#wrap(call, refusal);
  }

  #wrap({ id, name, input }: WrittenCall, refusal?: Refusal): WrittenCall {
    const wrapped = {
      tool: name.toWellFormed(),
      input: input.toWellFormed(),
      refusal: refusal && stringifyJson(refusal),
    };
    return { id, name: this.#wrapper, input: stringifyJson(wrapped) };
  }

  /** An agent can skip a call. Once it shows the model a turn's results, nobody need decide on the rest. */
  #dropUncalled(history: readonly AnsweredCall[]): void {
    for (const [drop, calls] of this.#askedAhead) {
      if (!calls.some(({ id }) => history.some((answered) => answered.id === id))) continue;
      this.#askedAhead.delete(drop);
      drop();
    }
  }

  /** We learn a result when the agent shows it to the model. */
  #recordResults(history: readonly AnsweredCall[]): void {
    const { log, clock } = this.#parts;
    // The results of one turn come together, so each one's own time is known only if it was alone.
    const isAlone = this.#running.size === 1;
    for (const [id, { tool, args, callId, startedAt }] of this.#running) {
      const result = history.findLast((call) => call.id === id)?.result.slice(0, MAX_RESULT_CHARS);
      if (result === undefined) continue;
      this.#running.delete(id);
      const entry = {
        ...under(this.#grant),
        tool,
        call_id: callId,
        duration_ms: isAlone ? msSince(clock, startedAt) : undefined,
      };
      // It shares the commit that reserves the model call, which fails if this does.
      log.record({ event: "tool.finished", ...entry, content: { arguments: args, result } }).catch(() => {});
    }
  }
}

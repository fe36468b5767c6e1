import { setMaxListeners } from "node:events";
import type { Answer, Calls } from "../../calls/calls.ts";
import type { LiveSettings } from "../../config/live-settings.ts";
import type { FailReason } from "../../contracts/agent-runtime.ts";
import type { Clock } from "../../contracts/clock.ts";
import { deferred } from "../../contracts/deferred.ts";
import type { Grant } from "../../contracts/grant.ts";
import { Refusal } from "../../contracts/refusal.ts";
import { orAbort, within } from "../../contracts/waiting.ts";
import { objectOf, textOf } from "../../json/shapes.ts";
import type { JsonObject } from "../../json/value.ts";
import type { ModelReply, Models } from "../../models/models.ts";
import { laneToolOf } from "./address.ts";
import { jobsNamedIn } from "./job-mark.ts";
import { Keepsakes } from "./keepsakes.ts";
import { resultText, roomForResult } from "./result-text.ts";
import { rewriteStream, rewriteWhole, type TurnHandler } from "./rewrite-reply.ts";
import { builtInsOf, rewriteRequest, toolNamesIn } from "./rewrite-request.ts";
import { type Routing, routeCalls } from "./route-calls.ts";
import { type Redeemed, type Tenant, turnAway } from "./tenant.ts";
import { createTickets, jobEnded } from "./tickets.ts";
import { Witness } from "./witness.ts";

/**
 * How long an ending job waits for its aborted calls to be recorded. A write that was sent may take far longer, and a
 * stream to a Hermes that has stopped reading never ends, though it is settled all the same.
 */
const GRACE_MS = { tool: 250, model: 10_000 };
/** Hermes's own tools that call the model from threads which a stop does not reach. */
const SLOW_TO_STOP = /^(vision_analyze|video_analyze|browser_vision|web_extract)$/;

export interface LaneParts {
  readonly settings: LiveSettings;
  readonly clock: Clock;
  readonly calls: Calls;
  readonly models: Models;
}

export interface Terms {
  readonly lane: number;
  readonly model: string;
  readonly grant: Grant;
  /** Told when the job cannot go on. The standing lane always can. */
  onLimit(reason: FailReason, detail: string): void;
}

/** One grant's stay in a lane. When the grant aborts, model calls are refused, open ones are closed, and tickets are void. */
export class Tenancy implements Tenant {
  readonly witness = new Witness();
  /** Whether the last turn set off a tool that may still call the model long after a stop. */
  slowToStop = false;
  readonly #parts: LaneParts;
  readonly #terms: Terms;
  readonly #tickets: ReturnType<typeof createTickets>;
  readonly #keepsakes = new Keepsakes();
  readonly #modelCalls = new Set<Promise<unknown>>();
  readonly #toolCalls = new Set<Promise<unknown>>();

  constructor(parts: LaneParts, terms: Terms) {
    this.#parts = parts;
    this.#terms = terms;
    this.#tickets = createTickets(parts.clock);
  }

  /** Whether Hermes is waiting for anything of ours. */
  get busy(): boolean {
    return this.#modelCalls.size + this.#toolCalls.size > 0;
  }

  async callModel(request: JsonObject, left: AbortSignal): Promise<ModelReply> {
    const { calls, models } = this.#parts;
    const { lane, model, grant: whole } = this.#terms;
    if (whole.signal.aborted) return turnAway("The job has ended.");
    // A stopped run can still make a model call, which the lane's next job must not pay for.
    const named = jobsNamedIn(request);
    if (named.some((id) => id !== whole.job?.id)) return turnAway("This lane does not serve the job that is named.");

    const isMain = named.length > 0;
    const hermesTools = toolNamesIn(request);
    if (isMain && hermesTools.length > 0 && !hermesTools.includes(laneToolOf(lane))) {
      this.#terms.onLimit("agent_error", "Hermes has lost the lane's MCP entry, so the job would have had no tools.");
      return turnAway("The lane's MCP entry is not connected.");
    }

    const grant = { ...whole, signal: AbortSignal.any([whole.signal, left]) };
    setMaxListeners(0, grant.signal);
    // Compression and the like come with no tools, and get none.
    const ours = hermesTools.includes(laneToolOf(lane)) ? calls.list(grant) : [];
    const builtIns = builtInsOf(request).filter(
      (tool) => calls.offers(grant, tool) && !ours.some(({ name }) => name === tool.name),
    );
    const offered = [...ours, ...builtIns.map(({ name, definition }) => ({ name, ...definition }))];

    const settled = deferred<void>();
    track(this.#modelCalls, settled.promise);
    try {
      const body = this.#keepsakes.giveBack(rewriteRequest(request, offered, whole.job === null));
      const reply = await models.call(grant, model, body);
      if (reply.kind === "refused" || reply.kind === "error") {
        this.#noteFailure(reply);
        settled.resolve();
        return reply;
      }
      const handler = this.#turnHandler({ grant, builtIns, isMain, clamped: reply.clamped });
      if (reply.kind === "whole") {
        return { ...reply, body: await rewriteWhole(reply.body, handler).finally(settled.resolve) };
      }
      return { ...reply, chunks: this.#watch(rewriteStream(reply.chunks, handler), settled.resolve) };
    } catch (error) {
      settled.resolve();
      throw error;
    }
  }

  async redeem(ticket: unknown): Promise<Redeemed> {
    const { grant } = this.#terms;
    const ended = { text: resultText({ kind: "refusal", refusal: jobEnded() }, Number.POSITIVE_INFINITY) };
    if (grant.signal.aborted) return ended;
    const answer = this.#tickets.redeem(ticket) ?? this.#refuseTicket();
    // Closing a held call would cost the lane's next job a reconnect, so it ends with an ordinary result.
    return orAbort(answer, grant.signal).catch(() => ended);
  }

  /** Once the grant has aborted: resolves when every model call is paid for and on record. */
  async settled(): Promise<void> {
    const { clock } = this.#parts;
    await Promise.all([
      within(clock, GRACE_MS.model, Promise.all(this.#modelCalls)),
      within(clock, GRACE_MS.tool, Promise.all(this.#toolCalls)),
    ]);
  }

  #turnHandler(call: Pick<Routing, "grant" | "builtIns"> & { isMain: boolean; clamped: boolean }): TurnHandler {
    const { calls, settings } = this.#parts;
    const { lane, model, grant } = this.#terms;
    return {
      onText: (text) => call.isMain && this.witness.hear(text),
      onTurn: async (turn) => {
        if (call.isMain && turn.text !== "" && !turn.cutShort) this.witness.hear("\n\n");
        this.witness.sawTurn(turn);
        this.#keepsakes.keep(turn);
        if (turn.cutShort && call.clamped) this.#terms.onLimit("cost_limit", "The money ran out in mid-reply.");
        const room = roomForResult(settings.current.models.get(model)?.context_length ?? 0, turn.calls.length);
        const routed = await routeCalls(turn, {
          calls,
          grant: call.grant,
          builtIns: call.builtIns,
          laneTool: laneToolOf(lane),
          maxDepth: settings.current.limits.json_depth,
          ticketFor: (answer) => this.#tickets.issue(() => this.#inWords(answer(grant), room)),
        });
        if (call.isMain) this.slowToStop = false;
        this.slowToStop ||= routed.some((one) => SLOW_TO_STOP.test(textOf(objectOf(one.function).name)));
        return routed;
      },
    };
  }

  async *#watch(chunks: AsyncIterable<JsonObject>, onEnd: () => void): AsyncIterable<JsonObject> {
    try {
      yield* chunks;
    } catch (error) {
      this.witness.sawFailure("The model's stream broke off.");
      throw error;
    } finally {
      onEnd();
    }
  }

  #noteFailure(reply: Extract<ModelReply, { kind: "refused" | "error" }>): void {
    if (reply.kind === "error") {
      const what = reply.status === 502 ? "No model backend could be reached" : "The model's backend refused the call";
      this.witness.sawFailure(`${what} (HTTP ${reply.status}).`);
    } else if (reply.reason === "cost_limit" || reply.reason === "step_limit") {
      this.#terms.onLimit(reply.reason, reply.message);
    } else if (reply.reason !== "stopped") {
      this.#terms.onLimit("agent_error", reply.message);
    }
  }

  #refuseTicket(): Promise<Redeemed> {
    const refusal = new Refusal("denied", "unknown_ticket", "Nothing was run. Call tools by their own names.");
    return this.#inWords(this.#parts.calls.refuse(this.#terms.grant, "call", refusal), Number.POSITIVE_INFINITY);
  }

  async #inWords(pending: Promise<Answer>, room: number): Promise<Redeemed> {
    const answer = await track(this.#toolCalls, pending);
    return { text: resultText(answer, room), onDelivered: answer.onDelivered };
  }
}

function track<T>(open: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  open.add(work);
  return work.finally(() => open.delete(work));
}

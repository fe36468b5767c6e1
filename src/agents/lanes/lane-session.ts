import { setMaxListeners } from "node:events";
import { type CallAnswer, Refusal } from "../../core/index.ts";
import { asAbortSignal, type Clock, deferred, orAbort, within } from "../../lib/async/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ModelReply } from "../../models/models.ts";
import { LANE_API, laneToolOf } from "./address.ts";
import { answerModelCall, type LaneCall } from "./answer-model-call.ts";
import { jobsNamedIn } from "./job-mark.ts";
import type { LaneHandler, LaneParts, LaneTerms, Redeemed } from "./lane-handler.ts";
import { JOB_ENDED, refuseCall } from "./lane-handler.ts";
import { toolNamesIn } from "./offered-tools.ts";
import { resultText } from "./result-text.ts";
import { RunObserver } from "./run-observer.ts";
import { createTickets, type Tickets } from "./tickets.ts";

/**
 * How long an ending job waits for its aborted calls to be recorded. A write that was sent may take far longer, and a
 * stream to a Hermes that has stopped reading never ends, though it is settled all the same.
 */
const GRACE_MS = { tool: 250, model: 10_000 };

/** One grant's use of a lane. When the grant aborts, model calls are refused, open ones are closed, and tickets are void. */
export class LaneSession implements LaneHandler {
  readonly observer = new RunObserver();
  readonly #parts: LaneParts;
  readonly #terms: LaneTerms;
  readonly #tickets: Tickets;
  readonly #reasoning = LANE_API.createReasoningCache();
  readonly #modelCalls = new OpenCalls();
  readonly #toolCalls = new OpenCalls();

  constructor(parts: LaneParts, terms: LaneTerms) {
    this.#parts = parts;
    this.#terms = terms;
    this.#tickets = createTickets(parts.clock);
  }

  /** Whether Hermes is waiting for anything of ours. */
  get busy(): boolean {
    return this.#modelCalls.any || this.#toolCalls.any;
  }

  async callModel(request: JsonObject, left: AbortSignal): Promise<ModelReply> {
    const { lane, grant, onLimit } = this.#terms;
    if (grant.signal.aborted) return refuseCall("The job has ended.");
    // A stopped run can still make a model call, which the lane's next job must not pay for.
    const named = jobsNamedIn(request);
    if (named.some((id) => id !== grant.job?.id)) return refuseCall("This lane does not serve the job that is named.");

    const isMain = named.length > 0;
    const hermesTools = toolNamesIn(request);
    if (isMain && hermesTools.length > 0 && !hermesTools.includes(laneToolOf(lane))) {
      onLimit("agent_error", "Hermes has lost the lane's MCP entry, so the job would have had no tools.");
      return refuseCall("The lane's MCP entry is not connected.");
    }

    const close = this.#modelCalls.open();
    const reply = await answerModelCall(this.#parts, this.#callOf(isMain, left), request).catch((error) => {
      close();
      throw error;
    });
    if (reply.kind === "stream") return { ...reply, chunks: andThen(reply.chunks, close) };
    close();
    return reply;
  }

  async redeem(ticket: unknown): Promise<Redeemed> {
    const { signal } = this.#terms.grant;
    if (signal.aborted) return JOB_ENDED;
    const answer = this.#tickets.redeem(ticket) ?? this.#refuseTicket();
    // Closing a held call would cost the lane's next job a reconnect, so it ends with an ordinary result.
    return orAbort(answer, signal).catch(() => JOB_ENDED);
  }

  /** Once the grant has aborted: resolves when every model call is paid for and on record. */
  async settled(): Promise<void> {
    const { clock } = this.#parts;
    await Promise.all([this.#modelCalls.closed(clock, GRACE_MS.model), this.#toolCalls.closed(clock, GRACE_MS.tool)]);
  }

  #callOf(isMain: boolean, left: AbortSignal): LaneCall {
    const { grant } = this.#terms;
    const signal = AbortSignal.any([asAbortSignal(grant.signal), left]);
    setMaxListeners(0, signal);
    return {
      ...this.#terms,
      grant: { ...grant, signal },
      isMain,
      observer: this.observer,
      reasoning: this.#reasoning,
      // A ticket outlives the model call that made it, so it runs under the whole grant.
      ticketFor: (answer, maxChars) => this.#tickets.issue(() => this.#inWords(answer(grant), maxChars)),
    };
  }

  #refuseTicket(): Promise<Redeemed> {
    const refusal = new Refusal("denied", "unknown_ticket", "Nothing was run. Call tools by their own names.");
    return this.#inWords(this.#parts.calls.refuse(this.#terms.grant, "call", refusal), Infinity);
  }

  async #inWords(pending: Promise<CallAnswer>, maxChars: number): Promise<Redeemed> {
    const answer = await pending.finally(this.#toolCalls.open());
    return { text: resultText(answer, maxChars), onDelivered: answer.onDelivered };
  }
}

async function* andThen<T>(items: AsyncIterable<T>, onEnd: () => void): AsyncIterable<T> {
  try {
    yield* items;
  } finally {
    onEnd();
  }
}

/** Calls that have begun and are not yet on record. */
class OpenCalls {
  readonly #open = new Set<Promise<void>>();

  get any(): boolean {
    return this.#open.size > 0;
  }

  /** Counts one call as open, until the function that this returns is called. */
  open(): () => void {
    const { promise, resolve } = deferred<void>();
    this.#open.add(promise);
    return () => {
      this.#open.delete(promise);
      resolve();
    };
  }

  /** Resolves when those that are open now have closed, or after `graceMs`. */
  async closed(clock: Clock, graceMs: number): Promise<void> {
    await within(clock, graceMs, Promise.all(this.#open));
  }
}

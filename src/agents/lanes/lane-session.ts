import { setMaxListeners } from "node:events";
import { type CallAnswer, Refusal } from "../../core/index.ts";
import { asAbortSignal, orAbort, type Signal } from "../../lib/async/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ModelReply } from "../../models/models.ts";
import { refuseCall } from "../shared/observe-model-call.ts";
import { OpenCalls } from "../shared/open-calls.ts";
import { resultText } from "../shared/result-text.ts";
import { RunObserver } from "../shared/run-observer.ts";
import { laneToolOf } from "./address.ts";
import { answerModelCall, type LaneCall } from "./answer-model-call.ts";
import { jobsNamedIn } from "./job-mark.ts";
import type { LaneHandler, LaneParts, LaneTerms, Redeemed } from "./lane-handler.ts";
import { JOB_ENDED } from "./lane-handler.ts";
import { toolNamesIn } from "./offered-tools.ts";
import { createTickets, type Tickets } from "./tickets.ts";

/** One grant's use of a lane. When the grant aborts, model calls are refused, open ones are closed, and tickets are void. */
export class LaneSession implements LaneHandler {
  readonly observer = new RunObserver();
  readonly #parts: LaneParts;
  readonly #terms: LaneTerms;
  readonly #tickets: Tickets;
  readonly #open = new OpenCalls();

  constructor(parts: LaneParts, terms: LaneTerms) {
    this.#parts = parts;
    this.#terms = terms;
    this.#tickets = createTickets(parts.clock);
  }

  /** Whether Hermes is waiting for anything of ours. */
  get busy(): boolean {
    return this.#open.any;
  }

  async callModel(request: JsonObject, left: Signal): Promise<ModelReply> {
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

    return this.#open.model(answerModelCall(this.#parts, this.#callOf(isMain, left), request));
  }

  async redeem(ticket: unknown): Promise<Redeemed> {
    const { signal } = this.#terms.grant;
    if (signal.aborted) return JOB_ENDED;
    const answer = this.#tickets.redeem(ticket) ?? this.#refuseTicket();
    // Closing a held call would cost the lane's next job a reconnect, so it ends with an ordinary result.
    return orAbort(answer, signal).catch(() => JOB_ENDED);
  }

  /** Once the grant has aborted: resolves when every model call is paid for and on record. */
  settled(): Promise<void> {
    return this.#open.settled(this.#parts.clock);
  }

  #callOf(isMain: boolean, left: Signal): LaneCall {
    const { grant } = this.#terms;
    const signal = AbortSignal.any([grant.signal, left].map(asAbortSignal));
    setMaxListeners(0, signal);
    return {
      ...this.#terms,
      grant: { ...grant, signal },
      isMain,
      observer: this.observer,
      // A ticket outlives the model call that made it, so it runs under the whole grant.
      ticketFor: (answer, maxChars) => this.#tickets.issue(() => this.#inWords(answer(grant), maxChars)),
    };
  }

  #refuseTicket(): Promise<Redeemed> {
    const refusal = new Refusal("denied", "unknown_ticket", "Nothing was run. Call tools by their own names.");
    return this.#inWords(this.#parts.calls.refuse(this.#terms.grant, "call", refusal), Infinity);
  }

  async #inWords(pending: Promise<CallAnswer>, maxChars: number): Promise<Redeemed> {
    const answer = await this.#open.tool(pending);
    return { text: resultText(answer, maxChars), onDelivered: answer.onDelivered };
  }
}

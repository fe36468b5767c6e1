import type { BackendSettings } from "../config/schema/models.ts";
import type { Context } from "../context.ts";
import { messageOf } from "../core/index.ts";
import type { Json } from "../lib/json/index.ts";
import { neverLeft } from "../lib/net/request.ts";
import { offHeap } from "../lib/text/bytes.ts";
import { type Backends, isVerdict } from "./backends.ts";
import { startExchange } from "./exchange.ts";
import { type AttemptEnding, type Metered, startMeter } from "./meter.ts";
import type { ModelReply } from "./models.ts";
import { BadAnswer } from "./read-answer.ts";
import { relay } from "./relay.ts";

export interface AttemptPlan extends Metered {
  readonly backend: BackendSettings;
  readonly maxOutputTokens: number;
}

/** `detail` continues the sentence "The backend…", and holds none of the backend's own words. */
export type Failed = { readonly kind: "failed"; readonly detail: string };

/** Spends one reservation on one backend. However it ends, the reservation is settled and the attempt is on record. */
export async function attempt(context: Context, backends: Backends, plan: AttemptPlan): Promise<ModelReply | Failed> {
  const { grant, backend, request, quote, reservation } = plan;
  const clamped = reservation.outputTokens < quote.outputTokens;
  const { transcript, traceparent, settle } = startMeter(context, plan);
  const body = offHeap(request.textFor(backend, reservation.outputTokens));
  // A stop that came while the money was being set aside keeps the request from leaving, so nothing is owed.
  const unanswered = grant.signal.aborted ? "unavailable" : "lost";
  const exchange = startExchange(context, backend, {
    api: request.api,
    body,
    stream: request.stream,
    signal: grant.signal,
    traceparent,
  });

  function end(ending: AttemptEnding, said?: Json): Promise<void> {
    exchange.close(ending === "ok");
    if (ending === "ok") backends.worked(backend);
    return settle(ending, said);
  }

  async function fail(ending: AttemptEnding, detail: string, said?: Json): Promise<Failed> {
    if (grant.signal.aborted) await end(ending === "unavailable" ? ending : "cancelled");
    else {
      backends.failed(backend, detail);
      await end(ending, { message: `The backend ${detail}.`, said });
    }
    return { kind: "failed", detail };
  }

  function failFor(fault: unknown, ending: AttemptEnding): Promise<Failed> {
    if (fault instanceof BadAnswer)
      return fail(fault.said && ending === "lost" ? "unavailable" : ending, fault.message, fault.said);
    if (neverLeft(fault)) return fail("unavailable", `could not be reached (${Object(fault).code})`);
    return fail(ending, "dropped the connection", messageOf(fault));
  }

  const answer = await exchange.answer.catch((fault: unknown) => ({ kind: "none", fault }) as const);
  if (answer.kind === "error" ? isVerdict(answer.status) : answer.kind !== "none") backends.answered(backend);
  switch (answer.kind) {
    case "none":
      return failFor(answer.fault, unanswered);
    case "error":
      if (!isVerdict(answer.status)) return fail("unavailable", `answered ${answer.status}`, answer.body);
      await end("error", answer.body);
      return answer;
    case "whole":
      transcript.add(answer.body);
      await end("ok");
      return { ...answer, clamped };
    case "stream": {
      const chunks = relay(answer, {
        transcript,
        wants: request.wants,
        // Where no money is at stake, a backend that counts its limit differently is left to finish.
        mostTokens: (reservation.amount > 0 ? reservation.outputTokens : plan.maxOutputTokens) * request.choices,
        broken: exchange.broken,
        grew: exchange.grew,
        end: async (ending, fault) => void (await (fault === undefined ? end(ending) : failFor(fault, ending))),
      });
      return { kind: "stream", chunks, clamped };
    }
  }
}

import { under } from "../audit/entry.ts";
import type { Bill, Quote, Reservation } from "../budget/budget.ts";
import type { Context } from "../context.ts";
import { type Grant, toUsd } from "../core/index.ts";
import { msSince } from "../lib/async/index.ts";
import type { Json } from "../lib/json/index.ts";
import type { ModelRequest } from "./apis/api.ts";
import { Transcript } from "./apis/transcript.ts";
import type { Step } from "./conversations.ts";
import type { Price, Tokens } from "./prices.ts";

/** How an attempt can end: whether the backend may have billed it, and whether it counts as a step. */
const ENDINGS = {
  ok: { billed: true, isStep: true },
  /** The stream broke off, or we cut it at its output limit. */
  cut: { billed: true, isStep: true },
  cancelled: { billed: true, isStep: true },
  /** The request left, and no usable answer came back. */
  lost: { billed: true, isStep: false },
  /** The backend refused this request. */
  error: { billed: false, isStep: false },
  unavailable: { billed: false, isStep: false },
} as const;

const PARAGRAPH_TOKENS = 50;

export const NO_BILL: Bill = {
  cost: 0,
  inputTokens: 0,
  outputTokens: 0,
  cachedTokens: 0,
  saved: 0,
  estimated: false,
  isStep: false,
};

export type AttemptEnding = keyof typeof ENDINGS;

export interface Metered {
  readonly grant: Grant;
  readonly step: Step;
  readonly quote: Quote;
  readonly price: Price;
  readonly reservation: Reservation;
  readonly request: ModelRequest;
  /** The budget has lowered its output limit. */
  readonly clamped: boolean;
}

export interface Meter {
  readonly transcript: Transcript;
  readonly traceparent: string | undefined;
  /** Charges and records the attempt, the first time that it is called. Rejects if that is not yet durable. */
  settle(ending: AttemptEnding, error?: Json): Promise<void>;
  /** Once it is settled: a sentence on a limit that its bill went past. */
  limitPassed(): string | undefined;
}

export function startMeter({ log, clock, tracer }: Context, attempt: Metered): Meter {
  const { grant, step, quote, reservation } = attempt;
  const { model, backend } = quote;
  const startedAt = clock.monotonic();
  const transcript = new Transcript();
  const span = tracer.start("model.call", grant.traceparent, { model, backend, ...under(grant) });
  let settled: Promise<void> | undefined;
  let passed: string | undefined;

  async function settle(outcome: AttemptEnding, error?: Json): Promise<void> {
    const bill = billFor(attempt, transcript, outcome);
    const facts = {
      outcome,
      input_tokens: bill.inputTokens,
      output_tokens: bill.outputTokens,
      cost_usd: toUsd(bill.cost),
      estimated: bill.estimated,
    };
    span.end(facts);
    const entry = {
      event: "model.called",
      ...under(grant),
      call_id: step.id,
      model,
      backend,
      ...facts,
      cached_tokens: bill.cachedTokens || undefined,
      saved_usd: toUsd(bill.saved) || undefined,
      clamped: attempt.clamped || undefined,
      duration_ms: msSince(clock, startedAt),
      content: { request: step.content, response: transcript.toJSON(), error },
    } as const;
    const recorded = log.commitWithRetry(async (tx) => {
      const charged = await reservation.settle(tx, bill);
      if (charged) tx.record(entry);
      passed = charged?.passed;
    });
    // The money is spent, so the entry waits for the disk for as long as it takes. The call must not: this empty
    // change shares the commit, and rejects if it fails.
    await Promise.all([recorded, log.commit(async () => {})]);
    step.remember(transcript.reported?.input);
  }

  return {
    transcript,
    traceparent: span.traceparent,
    settle: (...ending) => (settled ??= settle(...ending)),
    limitPassed: () => passed,
  };
}

function billFor({ quote, price, reservation, request }: Metered, transcript: Transcript, ending: AttemptEnding): Bill {
  const { billed, isStep } = ENDINGS[ending];
  if (!billed) return NO_BILL;
  const { reported } = transcript;
  // Usage that came before the end of the answer is only a running count.
  const isFinal = ending === "ok" || transcript.isFinished;
  // No call has no input, and no paragraph is no output. A backend that says so does not count, and its other figure is in doubt too.
  const counts = reported && reported.input > 0 && (reported.output > 0 || transcript.leastOutput < PARAGRAPH_TOKENS);
  const final = isFinal && counts ? reported : undefined;
  const tokens: Tokens = final ?? {
    ...reported,
    input: reported?.input || quote.inputTokens,
    output: Math.max(
      reported?.output ?? 0,
      Math.min(transcript.likelyOutput, reservation.outputTokens * request.choices),
    ),
  };
  const { input, output, cached = 0, written = 0 } = tokens;
  const priced = price(tokens);
  return {
    // A backend's own bill knows the route and the discounts. It does not make a free one cost money.
    cost: (priced > 0 && final?.cost) || priced,
    inputTokens: input,
    outputTokens: output,
    cachedTokens: cached,
    saved: cached + written > 0 ? price({ input, output }) - priced : 0,
    estimated: !final,
    isStep,
  };
}

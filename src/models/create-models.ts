import { LogUnwritable } from "../audit/audit-log.ts";
import { under } from "../audit/entry.ts";
import type { Budget } from "../budget/budget.ts";
import type { BackendSettings, ModelSettings } from "../config/schema/models.ts";
import type { Context } from "../context.ts";
import { type Grant, PropylonError, Refusal, type RefusalStatus, type Service } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import { RefusedAgain } from "../policy/rate-limit.ts";
import { repeat } from "../store/repeat-task.ts";
import type { ModelApi } from "./apis/api.ts";
import { attempt } from "./attempt.ts";
import { createBackends, nameOf } from "./backends.ts";
import { createConversations } from "./conversations.ts";
import type { ModelReply, Models } from "./models.ts";
import { noPriceMessage, type Price, priceOf } from "./prices.ts";

type Parts = Context & {
  readonly budget: Budget;
  readonly policy: { admit(caller: string): Refusal | undefined };
};
type Refused = Extract<ModelReply, { kind: "refused" }>;
type Priced = { readonly backend: BackendSettings; readonly price: Price };

const refused = (reason: Refused["reason"], message: string): Refused => ({ kind: "refused", reason, message });
const STOPPED = refused("stopped", "The call was stopped.");
const NOT_ITS_MODEL = "There is no such model for this caller. GET /v1/models lists its models.";

/** The `outcome` of each refusal in the log: the `status` that a tool call would get for the same cause. */
const OUTCOMES = {
  cost_limit: "limit_reached",
  step_limit: "limit_reached",
  rate_limit: "limit_reached",
  unknown_model: "denied",
  stopped: "denied",
  invalid_request: "invalid_arguments",
  no_price: "denied",
  log_unwritable: "unavailable",
} satisfies Record<Refused["reason"] | "invalid_request", RefusalStatus>;

export function createModels(parts: Parts): Models & Service {
  const { settings, log, budget, policy } = parts;
  const backends = createBackends(parts);
  const stepOf = createConversations();
  const tasks = [
    repeat(parts, { name: "probe failed model backends", everyMs: 1000, run: backends.probeFailed }),
    repeat(parts, { name: "recover reservations", everyMs: 5000, run: budget.recover }),
  ];

  /** A lane's model is the operator's choice. A caller's own must be in its `models`. */
  function modelFor({ owner, agent }: Grant, name: string): ModelSettings | undefined {
    const caller = settings.current.callers.get(owner.caller);
    return caller && (agent !== null || admits(caller.models, name)) ? settings.current.models.get(name) : undefined;
  }

  async function call(grant: Grant, name: string, api: ModelApi, body: JsonObject): Promise<ModelReply> {
    if (log.failure) throw log.failure;
    if (grant.signal.aborted) return STOPPED;
    const tooFast = grant.agent === null ? policy.admit(grant.owner.caller) : undefined;
    if (tooFast) throw tooFast;
    const model = modelFor(grant, name);
    if (!model)
      return refused("unknown_model", grant.agent === null ? NOT_ITS_MODEL : `Add models.${name} to the settings.`);
    const priced = await pricesOf(name, model);
    if (typeof priced === "string") return refused("no_price", priced);
    const request = api.parseRequest(body, settings.redact);
    const step = stepOf(grant, request);

    const { choices } = request;
    const maxOutputTokens = model.max_output_tokens;
    const failures: string[] = [];
    for (const { backend, price } of backends.inOrder(priced)) {
      const quote = {
        model: name,
        backend: nameOf(backend),
        inputTokens: step.inputTokens,
        outputTokens: Math.min(request.maxTokens ?? maxOutputTokens, maxOutputTokens),
        cost: (output: number) => price({ input: step.inputTokens, cached: 0, output: output * choices }),
        worstCost: (output: number) =>
          price({ input: Math.max(step.inputTokens, request.input.most), cached: 0, output: output * choices }),
      };
      const reservation = await budget.reserve(grant, quote);
      if (!reservation) return STOPPED;
      const plan = { grant, backend, request, step, quote, price, reservation, maxOutputTokens };
      const reply = await attempt(parts, backends, plan);
      if (reply.kind !== "failed") return reply;
      if (grant.signal.aborted) return STOPPED;
      failures.push(`backends[${model.backends.indexOf(backend)}] ${reply.detail}`);
    }
    const message = `No backend of models.${name} gave an answer: ${failures.join("; ")}.`;
    return { kind: "error", status: 502, body: api.errorBody({ message, type: "backend_error", code: "unavailable" }) };
  }

  async function recordRefusal(
    grant: Grant,
    name: string,
    reason: keyof typeof OUTCOMES,
    message: string,
  ): Promise<void> {
    const model = settings.current.models.has(name) ? name : undefined;
    const facts = { ...under(grant), model, outcome: OUTCOMES[reason], reason };
    await log.record({ event: "model.refused", ...facts, content: { message } }).catch(() => {});
  }

  return {
    async call(grant, name, api, body) {
      try {
        let isRepeat = false;
        const reply = await call(grant, name, api, body).catch((error) => {
          isRepeat = error instanceof RefusedAgain;
          return asRefusal(error);
        });
        // A stopped job's trail may be sealed already, and says why it stopped.
        if (reply.kind === "refused" && !isRepeat && !grant.signal.aborted && !log.failure)
          await recordRefusal(grant, name, reply.reason, reply.message);
        return reply;
      } catch (error) {
        if (!(error instanceof PropylonError && error.code === "invalid")) throw error;
        const { message } = error;
        await recordRefusal(grant, name, "invalid_request", message);
        return {
          kind: "error",
          status: 400,
          body: api.errorBody({ message, type: "invalid_request_error", code: "invalid" }),
        };
      }
    },

    async unpriced(name) {
      const model = settings.current.models.get(name);
      const priced = model && (await pricesOf(name, model));
      return typeof priced === "string" ? priced : undefined;
    },

    health: backends.health,
    start: async () => void (await Promise.all(tasks.map((task) => task.start()))),
    stop: async () => void (await Promise.all(tasks.map((task) => task.stop()))),
  };
}

/** Every backend needs a price, or the fault would stay hidden until the day that one is needed. */
async function pricesOf(name: string, model: ModelSettings): Promise<Priced[] | string> {
  const priced: Priced[] = [];
  for (const [index, backend] of model.backends.entries()) {
    const price = await priceOf(backend);
    if (!price) return noPriceMessage(name, index, backend);
    priced.push({ backend, price });
  }
  return priced;
}

function asRefusal(error: unknown): Refused {
  if (error instanceof LogUnwritable) return refused("log_unwritable", error.message);
  if (!(error instanceof Refusal)) throw error;
  if (error.reason === "calls_per_minute") return refused("rate_limit", error.message);
  return refused(error.reason === "step_limit" ? "step_limit" : "cost_limit", error.message);
}

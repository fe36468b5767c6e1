import { LogUnwritable } from "../audit/audit-log.ts";
import { under } from "../audit/entry.ts";
import type { Budget } from "../budget/budget.ts";
import type { ModelSettings } from "../config/schema/models.ts";
import type { Context } from "../context.ts";
import { type Grant, Refusal, type RefusalStatus, type Service } from "../core/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import { RefusedAgain } from "../policy/rate-limit.ts";
import { repeat } from "../store/repeat-task.ts";
import { invalid } from "./apis/requests.ts";
import { createBackends } from "./backends.ts";
import { createConversations } from "./conversations.ts";
import { countTokens } from "./count-tokens.ts";
import { failOver } from "./fail-over.ts";
import type { PricedBackend } from "./model-call.ts";
import type { ModelRefusal, ModelReply, Models, Posted } from "./models.ts";
import { invalidRequest, isInvalid, STOPPED } from "./models.ts";
import { noPriceMessage, priceOf } from "./prices.ts";
import { profileOf } from "./providers.ts";
import { createReasoningCache } from "./reasoning.ts";

type Parts = Context & {
  readonly budget: Budget;
  readonly policy: { admit(caller: string): Refusal | undefined };
};

const refused = (reason: ModelRefusal["reason"], message: string): ModelRefusal => ({
  kind: "refused",
  reason,
  message,
});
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
} satisfies Record<ModelRefusal["reason"] | "invalid_request", RefusalStatus>;

export function createModels(parts: Parts): Models & Service {
  const { settings, log, budget, policy } = parts;
  const backends = createBackends(parts);
  const callParts = { ...parts, backends };
  const stepOf = createConversations();
  const reasoningOf = createReasoningCache();
  const tasks = [
    repeat(parts, { name: "probe failed model backends", everyMs: 1000, run: backends.probeFailed }),
    repeat(parts, { name: "recover reservations", everyMs: 5000, run: budget.recover }),
  ];

  /** A lane's model is the operator's choice. A caller's own must be in its `models`. */
  function modelFor({ owner, agent }: Grant, name: string): ModelSettings | undefined {
    const caller = settings.current.callers.get(owner.caller);
    return caller && (agent !== null || admits(caller.models, name)) ? settings.current.models.get(name) : undefined;
  }

  async function call(
    grant: Grant,
    name: string,
    { api, body, headers = {}, countsOnly }: Posted,
  ): Promise<ModelReply> {
    if (log.failure) throw log.failure;
    if (grant.signal.aborted) return STOPPED;
    // A job's model calls are bounded by its steps, and a count is none.
    const tooFast = grant.agent === null || countsOnly ? policy.admit(grant.owner.caller) : undefined;
    if (tooFast) throw tooFast;
    const model = modelFor(grant, name);
    if (!model)
      return refused("unknown_model", grant.agent === null ? NOT_ITS_MODEL : `Add models.${name} to the settings.`);
    const priced = await pricesOf(name, model);
    if (typeof priced === "string") return refused("no_price", priced);
    const serving = priced.filter(({ backend }) => api.name === "chat" || profileOf(backend).api === api.name);
    if (serving.length === 0)
      throw invalid(
        `/v1${api.path} needs a backend with \`api: ${api.name}\`, and models.${name} has none. Use /v1/chat/completions.`,
      );

    const request = api.parseRequest(body, settings.redact, headers);
    const [step, reasoning] = [stepOf(grant, request), reasoningOf(grant, request.messages)];
    const admitted = { grant, model, name, backends: serving, request, step, reasoning };
    return (countsOnly ? countTokens : failOver)(callParts, admitted);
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
    async call(grant, name, posted) {
      try {
        let isRepeat = false;
        const reply = await call(grant, name, posted).catch((error) => {
          isRepeat = error instanceof RefusedAgain;
          return asRefusal(error);
        });
        // A stopped job's trail may be sealed already, and says why it stopped.
        if (reply.kind === "refused" && !isRepeat && !grant.signal.aborted && !log.failure)
          await recordRefusal(grant, name, reply.reason, reply.message);
        return reply;
      } catch (error) {
        if (!isInvalid(error)) throw error;
        await recordRefusal(grant, name, "invalid_request", error.message);
        return invalidRequest(posted.api, error.message);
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
async function pricesOf(name: string, model: ModelSettings): Promise<PricedBackend[] | string> {
  const priced: PricedBackend[] = [];
  for (const [index, backend] of model.backends.entries()) {
    const price = await priceOf(backend);
    if (!price) return noPriceMessage(name, index, backend);
    priced.push({ backend, price });
  }
  return priced;
}

function asRefusal(error: unknown): ModelRefusal {
  if (error instanceof LogUnwritable) return refused("log_unwritable", error.message);
  if (!(error instanceof Refusal)) throw error;
  if (error.reason === "calls_per_minute") return refused("rate_limit", error.message);
  return refused(error.reason === "step_limit" ? "step_limit" : "cost_limit", error.message);
}

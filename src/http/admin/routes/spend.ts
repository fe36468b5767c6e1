import { z } from "zod";
import { dayOf } from "../../../budget/accounts.ts";
import type { Context } from "../../../context.ts";
import { toUsd } from "../../../core/index.ts";
import { DAY_MS } from "../../../lib/text/time.ts";
import { type Route, route, whole } from "../route.ts";

const spend = z.object({
  id: z.string(),
  state: z.enum(["open", "closed"]).describe("`open` until its UTC day is over."),
  day: z.iso.date(),
  caller: z.string(),
  model: z.string().nullable().describe("An entry of `models`; null on a tool's row."),
  tool: z.string().nullable().describe("A tool that has a price; null on a model's row."),
  calls: z.int(),
  input_tokens: z.int(),
  output_tokens: z.int(),
  cached_tokens: z.int().describe("The part of `input_tokens` that was read from a provider's cache."),
  cost_usd: z.number(),
  saved_usd: z.number().describe("What the same calls would have cost more with no caching."),
  estimated_usd: z.number().describe("The part of `cost_usd` for which no usage was reported."),
});

export type SpendView = z.output<typeof spend>;

export function spendRoutes({ store, clock }: Context): Route[] {
  return [
    route({
      method: "GET",
      path: "/spend",
      summary: "What was spent, by UTC day, caller, and model or tool; the newest day first",
      role: "auditor",
      query: z.strictObject({
        days: whole(1, 3660).default(30).describe("How many days, ending with `to`."),
        to: z.iso.date().optional().describe("The last day. Unset: today."),
        caller: z.string().optional(),
      }),
      returns: z.array(spend),
      async handle({ query }) {
        const today = dayOf(clock.now());
        const { to = today, days } = query;
        const from = dayOf(Date.parse(to) - (days - 1) * DAY_MS);
        const rows = await store.read
          .selectFrom("budget_spend")
          .selectAll()
          .where("day", ">=", from)
          .where("day", "<=", to)
          .orderBy("day", "desc")
          .orderBy("caller")
          .orderBy("kind")
          .orderBy("name")
          .execute();
        return rows
          .filter(({ caller }) => query.caller === undefined || caller === query.caller)
          .map(({ kind, name, cost, estimated_cost, saved, ...row }) => ({
            id: [row.day, row.caller, kind, name].map(encodeURIComponent).join("/"),
            state: row.day < today ? ("closed" as const) : ("open" as const),
            ...row,
            model: kind === "model" ? name : null,
            tool: kind === "tool" ? name : null,
            cost_usd: toUsd(cost),
            saved_usd: toUsd(saved),
            estimated_usd: toUsd(estimated_cost),
          }));
      },
    }),
  ];
}

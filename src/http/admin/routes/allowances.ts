import { z } from "zod";
import type { Context } from "../../../context.ts";
import { PropylonError } from "../../../core/index.ts";
import { mapText } from "../../../lib/json/index.ts";
import { rfc3339 } from "../../../lib/text/time.ts";
import { type Allowance, SPANS, STANDINGS, standingOf } from "../../../writes/allowances/allowance.ts";
import type { Approvals } from "../../../writes/approvals.ts";
import { type Route, route, scheduleRef, time } from "../route.ts";

export const holdsView = z.object({
  held: z
    .record(z.string(), z.object({ is: z.enum(["value", "in_folder", "on_host"]), value: z.unknown() }))
    .describe("What each of these arguments must be. Any that is neither here nor free must be absent."),
  free: z.array(z.string()).describe("These may be anything."),
  hosts: z.array(z.string()).nullable().describe("For a read or a connection: the only hosts that it covers."),
});

export const allowanceView = holdsView.extend({
  id: z.string(),
  state: z.enum(STANDINGS).describe("`suspended`: by today's settings, its giver could not give it."),
  caller: z.string(),
  actor: z.string().nullable(),
  tool: z.string(),
  for: z.enum(SPANS),
  job_id: z.string().nullable(),
  schedule: scheduleRef.nullable(),
  approval_id: z.string().describe("The request with which it was given."),
  given_by: z.string(),
  given_at: time,
  ends_at: time.nullable(),
  revoked_by: z.string().nullable(),
  uses: z.int().describe("`GET /approvals?allowance_id=` lists them."),
  last_used_at: time.nullable(),
});

export type HoldsView = z.output<typeof holdsView>;
export type AllowanceView = z.output<typeof allowanceView>;

type Parts = Pick<Context, "settings" | "clock">;

export const showHolds = (
  { held, free, hosts }: Pick<Allowance, "held" | "free" | "hosts">,
  { settings }: Parts,
): HoldsView => ({
  held: mapText(held, settings.redact),
  free: [...free],
  hosts: hosts ? hosts.map(settings.redact) : null,
});

export const showAllowance = (allowance: Allowance, parts: Parts): AllowanceView => ({
  id: allowance.id,
  state: standingOf(allowance, parts.settings.current, parts.clock.now()),
  caller: allowance.owner.caller,
  actor: allowance.owner.actor || null,
  tool: allowance.tool,
  ...showHolds(allowance, parts),
  for: allowance.span,
  job_id: allowance.jobId,
  schedule: allowance.schedule ? { id: allowance.schedule.id, name: allowance.schedule.name } : null,
  approval_id: allowance.writeId,
  given_by: allowance.givenBy,
  given_at: rfc3339(allowance.givenAt),
  ends_at: rfc3339(allowance.endsAt),
  revoked_by: allowance.revokedBy,
  uses: allowance.uses,
  last_used_at: rfc3339(allowance.lastUsedAt),
});

export function allowancesRoutes(parts: Context & { approvals: Approvals }): Route[] {
  const { approvals } = parts;

  async function existing(id: string): Promise<Allowance> {
    const [allowance] = await approvals.allowances({ id, all: true });
    if (allowance) return allowance;
    throw new PropylonError("not_found", "There is no allowance with that id. `propylon allowances list` shows them.");
  }

  return [
    route({
      method: "GET",
      path: "/allowances",
      summary: "List the allowances that have not ended, newest first",
      role: "auditor",
      query: z.strictObject({ all: z.stringbool().default(false).describe("The latest 1,000, ended ones too.") }),
      returns: z.object({ items: z.array(allowanceView) }),
      handle: async ({ query }) => ({
        items: (await approvals.allowances(query)).map((allowance) => showAllowance(allowance, parts)),
      }),
    }),
    route({
      method: "GET",
      path: "/allowances/:id",
      summary: "Show one allowance",
      role: "auditor",
      returns: allowanceView,
      handle: async ({ param }) => showAllowance(await existing(param("id")), parts),
    }),
    route({
      method: "POST",
      path: "/allowances/:id/revoke",
      summary: "End an allowance, and withdraw what it has approved that is not yet sent",
      role: "approver",
      returns: allowanceView,
      handle: async ({ operator, param }) =>
        showAllowance(await approvals.revoke(await existing(param("id")), operator), parts),
    }),
  ];
}

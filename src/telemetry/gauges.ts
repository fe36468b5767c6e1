import { Gauge, Registry } from "prom-client";
import type { Anchors } from "../audit/create-anchors.ts";
import { dayOf } from "../budget/accounts.ts";
import { VERSION } from "../config/version.ts";
import type { Context } from "../context.ts";
import { type Health, toUsd } from "../core/index.ts";
import { OPEN_STATES as OPEN_JOBS } from "../jobs/job.ts";
import type { Approvals } from "../writes/approvals.ts";

const OPEN_WRITES = ["pending", "approved", "dispatching", "unknown"] as const;

export type GaugeParts = Context & {
  readonly anchors: Pick<Anchors, "states">;
  readonly approvals: Pick<Approvals, "frozen">;
  health(): Health[];
};

type Sample = readonly [labels: Record<string, string>, value: number];
type Report = (name: string, help: string, samples: number | readonly Sample[]) => void;

/** Reads how things stand now. The registry is new each time, so what has left the settings leaves the metrics. */
export async function readGauges(parts: GaugeParts): Promise<Registry> {
  const registry = new Registry();
  const report: Report = (name, help, given) => {
    const samples: readonly Sample[] = typeof given === "number" ? [[{}, given]] : given;
    const labelNames = Object.keys(samples[0]?.[0] ?? {});
    const gauge = new Gauge({ name: `propylon_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, value] of samples) gauge.set(labels, value);
    // With no labels it would show a 0 that nothing measured.
    if (samples.length === 0) registry.removeSingleMetric(`propylon_${name}`);
  };

  reportProcess(parts, report);
  // A scrape matters most when the database is gone, so that must not fail it.
  const read = await Promise.allSettled([reportWork, reportSpend, reportAnchors].map((each) => each(parts, report)));
  report("store_up", "1 if the database could be read.", Number(read.every(({ status }) => status === "fulfilled")));
  return registry;
}

function reportProcess({ log, health }: GaugeParts, report: Report): void {
  report("build_info", "The version, as a label.", [[{ version: VERSION }, 1]]);
  report("resident_memory_bytes", "This process's resident memory.", process.memoryUsage.rss());
  report("audit_writable", "0 while the audit log cannot be written, and calls are refused.", Number(!log.failure));
  report(
    "dependency_up",
    "1 if this server, model backend, agent or notifier is up, as this process sees it.",
    health().flatMap(({ kind, name, state }): Sample[] =>
      state === "starting" || state === "untried" ? [] : [[{ kind, name }, Number(state === "up")]],
    ),
  );
}

async function reportWork({ store, clock, settings, approvals }: GaugeParts, report: Report): Promise<void> {
  const writes = await store.read
    .selectFrom("writes")
    .select(({ fn }) => ["state", fn.countAll().as("count"), fn.min("created_at").as("oldest")])
    .where("state", "in", OPEN_WRITES)
    .groupBy("state")
    .execute();
  const jobs = await store.read
    .selectFrom("jobs")
    .select(({ fn }) => ["agent", "state", fn.countAll().as("count")])
    .where("state", "in", OPEN_JOBS)
    .groupBy(["agent", "state"])
    .execute();

  const writesIn = (state: string) => writes.find((row) => row.state === state);
  const jobsIn = (agent: string, state: string) => jobs.find((row) => row.agent === agent && row.state === state);
  report(
    "open_writes",
    "Writes that have not ended, or whose outcome is unknown.",
    OPEN_WRITES.map((state) => [{ state }, Number(writesIn(state)?.count ?? 0)]),
  );
  report(
    "oldest_approval_age_seconds",
    "How long the oldest undecided request has waited; 0 when there is none.",
    Math.max(0, clock.now() - Number(writesIn("pending")?.oldest ?? Infinity)) / 1000,
  );
  report(
    "open_jobs",
    "Jobs that are queued or running.",
    [...settings.current.agents.keys()].flatMap((agent) =>
      OPEN_JOBS.map((status): Sample => [{ agent, status }, Number(jobsIn(agent, status)?.count ?? 0)]),
    ),
  );
  report("frozen", "1 while writes are frozen.", Number((await approvals.frozen(store.read)) !== undefined));
}

async function reportSpend({ store, clock, settings }: GaugeParts, report: Report): Promise<void> {
  const rows = await store.read
    .selectFrom("budget_spend")
    .select(({ fn }) => ["caller", fn.sum("cost").as("cost")])
    .where("day", "=", dayOf(clock.now()))
    .groupBy("caller")
    .execute();
  const spent = new Map(rows.map(({ caller, cost }) => [caller, toUsd(Number(cost))]));
  const callers = [...settings.current.callers];
  report(
    "day_spend_usd",
    "What the caller has spent in this UTC day.",
    callers.map(([caller]) => [{ caller }, spent.get(caller) ?? 0]),
  );
  report(
    "day_limit_usd",
    "The caller's day_usd, where it has one.",
    callers.flatMap(([caller, { limits }]): Sample[] =>
      limits.day_usd === undefined ? [] : [[{ caller }, limits.day_usd]],
    ),
  );
}

async function reportAnchors({ anchors, settings }: GaugeParts, report: Report): Promise<void> {
  report("anchor_interval_seconds", "audit.anchor_seconds.", settings.current.audit.anchor_seconds);
  report(
    "anchor_lag_seconds",
    "How long the oldest entry that this anchor lacks has waited. `anchor` is its index in audit.anchors.",
    (await anchors.states()).map(({ kind, ageMs }, index) => [{ anchor: String(index), kind }, ageMs / 1000]),
  );
}

import { Counter, Histogram, type Registry } from "prom-client";
import type { Entry } from "../audit/entry.ts";

const CALL_SECONDS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300];
const JOB_SECONDS = [1, 5, 15, 60, 300, 900, 1800, 3600];

/**
 * Returns what counts each entry that this process commits. A label is a name from the settings or a fixed code, and
 * never a tool, an actor, an id or anything else that a client chooses, so no client can add series.
 */
export function createCounters(registry: Registry): (entry: Entry) => void {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name: `propylon_${name}_total`, help, labelNames, registers });
  const seconds = (name: string, help: string, buckets: number[], ...labelNames: string[]) =>
    new Histogram({ name: `propylon_${name}_duration_seconds`, help, labelNames, buckets, registers });

  const entries = counter("audit_entries", "Entries added to the audit log.", "event");
  const toolCalls = counter("tool_calls", "Tool calls that were dispatched.", "caller", "server", "outcome");
  const toolRefusals = counter("tool_refusals", "Tool calls that the gateway refused.", "caller", "status");
  const toolTime = seconds("tool_call", "How long a tool took to answer.", CALL_SECONDS, "server");
  const modelCalls = counter("model_calls", "Attempts at a model backend.", "model", "backend", "outcome");
  const modelRefusals = counter("model_refusals", "Model calls that the gateway refused.", "caller", "reason");
  const modelTime = seconds("model_call", "How long a backend took to finish.", CALL_SECONDS, "model", "backend");
  const tokens = counter("model_tokens", "Tokens that were charged for.", "model", "direction");
  const jobs = counter("jobs", "Jobs that have ended.", "agent", "caller", "status");
  const jobTime = seconds("job", "How long a job took.", JOB_SECONDS, "agent");
  const decisions = counter("approval_decisions", "Operators' decisions.", "outcome");
  const spend = counter("spend_usd", "US dollars charged for model and tool calls.", "caller", "kind");

  function charge({ caller, cost_usd = 0 }: Entry, kind: string): void {
    if (cost_usd > 0) spend.inc({ caller, kind }, cost_usd);
  }

  const counts: Record<string, (entry: Entry) => void> = {
    "tool.called"(entry) {
      const server = label(entry.server);
      toolCalls.inc({ caller: entry.caller, server, outcome: entry.outcome });
      time(toolTime, { server }, entry);
      charge(entry, "tool");
    },
    "tool.refused": ({ caller, outcome }) => toolRefusals.inc({ caller, status: outcome }),
    "model.called"(entry) {
      const [model, backend] = [label(entry.model), label(entry.backend)];
      modelCalls.inc({ model, backend, outcome: entry.outcome });
      time(modelTime, { model, backend }, entry);
      tokens.inc({ model, direction: "input" }, Number(entry.input_tokens ?? 0));
      tokens.inc({ model, direction: "output" }, Number(entry.output_tokens ?? 0));
      charge(entry, "model");
    },
    "model.refused": ({ caller, reason }) => modelRefusals.inc({ caller, reason }),
    "job.ended"(entry) {
      const agent = label(entry.agent);
      jobs.inc({ agent, caller: entry.caller, status: entry.outcome });
      time(jobTime, { agent }, entry);
    },
    "approval.decided": ({ outcome }) => decisions.inc({ outcome }),
  };

  return (entry) => {
    entries.inc({ event: entry.event });
    counts[entry.event]?.(entry);
  };
}

const label = (value: unknown) => String(value ?? "");

function time(histogram: Histogram, labels: Record<string, string>, { duration_ms }: Entry): void {
  if (typeof duration_ms === "number") histogram.observe(labels, duration_ms / 1000);
}

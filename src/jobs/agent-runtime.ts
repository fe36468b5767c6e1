import type { Settings } from "../config/settings.ts";
import type { Grant, Health, JobTerms } from "../core/index.ts";

/** An agent that runs jobs. It and its lanes belong to one process. */
export interface AgentRuntime {
  readonly name: string;
  /** Whether it has lanes. Without them only time limits and cancel hold. */
  readonly metered: boolean;
  health(): Health;
  /** Looks whether an agent that was down is back, where that is cheap. `health` has the answer within seconds. */
  retry(): Promise<void>;
  /** Takes a slot for one run; null while the agent is down or every lane is busy or resting. */
  lease(): Lease | null;
  /** Calls back when `lease` or `health` may answer differently. Returns a function that ends the calls. */
  onChange(listener: () => void): () => void;
  /** The names of the agent's own tools in one of its toolsets; undefined when it has no such toolset. */
  toolset(name: string): readonly string[] | undefined;
  /** Those of these settings that reach the agent only at its start, and are not the ones that it started with. */
  outdatedBy(settings: Settings): string[];
  /** Stops a run that a process now gone had started. */
  stopOrphan(runId: string): Promise<void>;
}

export interface Lease {
  /**
   * Runs the job and frees the slot. It never rejects. Once the grant's signal aborts it resolves promptly,
   * with every model call of the job settled, and stops the run in the background.
   */
  run(request: RunRequest): Promise<RunEnd>;
  /** Frees the slot unused. */
  release(): void;
}

export interface RunRequest {
  readonly grant: Grant & { readonly job: JobTerms };
  readonly task: string;
  /** What the agent is told beside the task, such as its memory namespaces. */
  readonly instructions: string;
  readonly history: readonly { readonly role: "user" | "assistant"; readonly content: string }[];
  /** Told the agent's own id for the run, for `stopOrphan`. */
  onStarted(runId: string): void;
}

export type FailReason = "time_limit" | "cost_limit" | "step_limit" | "interrupted" | "agent_error";

/** `output` is the answer, or else whatever the agent had said so far. `detail` is fit to show a client. */
export type RunEnd =
  | { readonly kind: "completed"; readonly output: string }
  | { readonly kind: "stopped"; readonly output: string }
  | { readonly kind: "failed"; readonly output: string; readonly reason: FailReason; readonly detail: string };

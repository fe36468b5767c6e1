import type { Settings } from "../config/settings.ts";
import type { Context } from "../context.ts";
import type { Finding, Health, Service } from "../core/index.ts";
import type { AgentRuntime } from "../jobs/agent-runtime.ts";
import type { Jobs } from "../jobs/job-service.ts";
import type { Db } from "../store/store.ts";
import type { Approvals } from "../writes/approvals.ts";

export interface ChatParts extends Context {
  readonly approvals: Approvals;
  readonly jobs: Jobs;
  readonly agents: ReadonlyMap<string, Pick<AgentRuntime, "sandboxed">>;
  /** Aborts when the gateway begins to stop. */
  readonly stopping: AbortSignal;
}

/** All that the gateway knows of one chat service. Its methods load their code when first called, since a client library is large. */
export interface ChatService {
  isConfigured(settings: Settings): boolean;
  /** Called once, when the settings first configure it. From then on it follows reloads by itself. */
  create(parts: ChatParts): Promise<Service & { health(): Health[] }>;
  /** What `check` can see of it, with no gateway running. */
  check(settings: Settings): Promise<Finding[]>;
  /** Drops whatever it has stored that must not be used from a backup. */
  afterRestore(db: Db): Promise<void>;
}

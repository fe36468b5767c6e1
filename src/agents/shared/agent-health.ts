import type { Context } from "../../context.ts";
import { type Health, messageOf } from "../../core/index.ts";

/** An agent's state. Each change is logged and recorded, and its listeners are told. */
export class AgentHealth {
  readonly #context: Context;
  readonly #listeners = new Set<() => void>();
  #health: Health;

  /** `mode` says how it runs its jobs, and why. */
  constructor(context: Context, name: string, mode: string) {
    this.#context = context;
    this.#health = { kind: "agent", name, state: "starting", since: context.clock.now(), mode };
  }

  get current(): Health {
    return this.#health;
  }

  report(state: "starting" | "up" | "down", why?: unknown, httpStatus?: number): void {
    const { settings, log, clock, logger } = this.#context;
    const before = this.#health;
    const { name } = before;
    const detail = why === undefined ? undefined : settings.redact(messageOf(why));
    if (state === before.state && detail === before.detail) return;
    if (state === "up") logger.info({ agent: name }, "The agent is up.");
    if (state === "down") logger.warn({ agent: name }, `The agent is down. ${detail}`);
    if (state !== before.state && state !== "starting") {
      const entry = { event: `agent.${state}`, agent: name, content: detail && { detail } } as const;
      log.commitWithRetry(async (tx) => tx.record(entry)).catch(() => {});
    }
    this.#health = { ...before, state, detail, httpStatus, since: state === before.state ? before.since : clock.now() };
    this.announce();
  }

  readonly onChange = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  /** Also for when a slot has come free. */
  readonly announce = (): void => {
    for (const listener of this.#listeners) listener();
  };
}

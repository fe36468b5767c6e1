import type { Context } from "../../context.ts";
import type { Service } from "../../core/index.ts";
import { orAbort, sleep, within } from "../../lib/async/index.ts";
import { type Round, Supervisor } from "../../lib/async/supervisor.ts";
import type { AgentHealth } from "../shared/agent-health.ts";
import type { Host, RunningHermes } from "./host.ts";
import { HermesError } from "./runs-api.ts";

/** How long a job waits for a try that it has brought forward. */
const RETRY_MS = 5000;

export interface Supervised {
  readonly name: string;
  readonly host: Host;
  /** Makes a Hermes that answers ready for jobs, or throws. */
  prepare(session: RunningHermes): Promise<void>;
  /** Throws when a Hermes that still answers is of no more use. */
  checkStuck(): void;
  readonly health: AgentHealth;
}

export interface Watcher extends Service {
  /** Undefined unless the agent is up. */
  session(): RunningHermes | undefined;
  /** Checks now rather than at the next round, so that `health` can explain a failure that was just seen. */
  checkNow(): Promise<void>;
  /** Brings the next try at an attached Hermes forward. A managed one that keeps crashing waits out its pause. */
  retry(): Promise<void>;
}

/** Keeps an agent up: opens a session, watches it, and opens the next when it ends. */
export function supervise({ settings, clock, logger }: Context, agent: Supervised): Watcher {
  const { name, host, health } = agent;
  const supervisor = new Supervisor(clock, host.managed ? 30_000 : 5000);
  const { stopping } = supervisor;
  let current: RunningHermes | undefined;
  let checkNow = async () => {};
  /** Whether Hermes has answered since it was last up, and could not be made ready. It then stays down until it is. */
  let wasUnfit = false;

  function report(state: "starting" | "up" | "down", why?: unknown): void {
    supervisor.endTry();
    health.report(state, why, why instanceof HermesError && why.status !== 200 ? why.status : undefined);
  }

  /** Ends only by throwing the reason. */
  async function watch({ api, gone }: RunningHermes): Promise<never> {
    const lost = new AbortController();
    const over = AbortSignal.any([gone, stopping, lost.signal]);
    let answeredAt = clock.monotonic();
    checkNow = async () => {
      try {
        await orAbort(api.check(), over);
        answeredAt = clock.monotonic();
      } catch (error) {
        if (over.aborted || clock.monotonic() - answeredAt < host.check.graceMs) return;
        lost.abort(error);
        report("down", error);
      }
    };
    for (; ; agent.checkStuck()) {
      await sleep(clock, host.check.everyMs, over);
      if (!over.aborted) await checkNow();
      over.throwIfAborted();
    }
  }

  async function round(): Promise<Round> {
    let wasUp = false;
    supervisor.isWoken = false;
    let session: RunningHermes | undefined;
    try {
      session = await host.open(stopping, (step) => logger.info({ agent: name }, `${step}.`));
      // Jobs wait for the warm-up of an attached Hermes that is back, as they do at our own start.
      if (!host.managed && health.current.state === "down" && !wasUnfit) report("starting");
      await orAbort(agent.prepare(session), stopping);
      current = session;
      [wasUp, wasUnfit] = [true, false];
      report("up");
      await watch(session);
    } catch (error) {
      wasUnfit ||= session !== undefined && session !== current;
      current = undefined;
      if (!stopping.aborted) report("down", session?.gone.reason ?? error);
    }
    await session?.close().catch((err) => logger.warn({ err, agent: name }, "Could not end the agent cleanly."));
    return { wasUp, onPause() {} };
  }

  // New settings may hold the model that was missing.
  settings.onChange(() => supervisor.wake());

  return {
    session: () => (health.current.state === "up" && !current?.gone.aborted ? current : undefined),
    checkNow: () => checkNow(),
    async retry() {
      if (host.managed || health.current.state !== "down") return;
      supervisor.wake();
      await within(clock, RETRY_MS, supervisor.tried);
    },
    start: () => supervisor.start(round),
    stop: () => supervisor.stop(),
  };
}

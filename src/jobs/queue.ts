import type { Service } from "../core/index.ts";
import { repeat } from "../store/repeat-task.ts";
import { FREEZE_TOPIC } from "../writes/freeze.ts";
import { WAITS_TOPIC } from "../writes/moves.ts";
import type { AgentRuntime } from "./agent-runtime.ts";
import { claimJob, nextFor } from "./claim-job.ts";
import { type Job, limitOf, QUEUE_TOPIC, usedMsOf } from "./job.ts";
import type { JobParts } from "./job-service.ts";
import type { Runs } from "./runs.ts";
import { sweep } from "./sweep.ts";

/** This process's share of the queue that all replicas work on: it ends what must end, and starts what it has a slot for. */
export function createQueue(parts: JobParts, runs: Runs): Service & { close(): Promise<void> } {
  const { settings, store, log, clock, agents } = parts;
  let isClosed = false;
  let starting = Promise.resolve();

  async function startNext(agent: AgentRuntime, open: readonly Job[]): Promise<void> {
    const waiting = agent.sandboxed ? open.filter((job) => job.agent === agent.name && runs.isWaiting(job)) : [];
    const aside = new Set(waiting.slice(0, settings.current.limits.waiting_jobs).map(({ id }) => id));
    const lease = !log.failure && nextFor(parts, agent, open, aside) && agent.lease(aside.size);
    if (!lease) return;
    let job: Job | undefined;
    try {
      job = await log.commit((tx) => claimJob(parts, tx, agent, aside));
    } finally {
      if (!job) lease.release();
    }
    if (!job) return;
    runs.start(job, lease);
    task.wake();
  }

  const task = repeat(parts, {
    name: "work the job queue",
    everyMs: 1000,
    topic: QUEUE_TOPIC,
    wakeOn: (wake) => [
      store.subscribe(FREEZE_TOPIC, wake),
      store.subscribe(WAITS_TOPIC, wake),
      settings.onChange(wake),
      ...[...agents.values()].map((agent) => agent.onChange(wake)),
    ],
    async run(stopping) {
      const sweptAt = clock.now();
      const open = await sweep(parts, runs);
      // A job that runs out of time in the queue ends then, and not at the next round.
      const timed = open.filter((job) => job.waitingSince === null);
      const deadlines = timed
        .map((job) => sweptAt + limitOf(job) - usedMsOf(job, sweptAt))
        .filter((deadline) => deadline > sweptAt);
      if (deadlines.length > 0) task.setAlarm(deadlines.reduce((one, other) => Math.min(one, other)) - clock.now());
      for (const agent of agents.values()) {
        if (stopping.aborted || isClosed) return;
        starting = startNext(agent, open);
        await starting;
      }
    },
  });
  return {
    ...task,
    /** Resolves once no more jobs will start here. Those in the queue are left to another replica, or to the next start. */
    async close() {
      isClosed = true;
      await starting.catch(() => {});
    },
  };
}

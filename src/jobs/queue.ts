import type { Service } from "../core/index.ts";
import { repeat } from "../store/repeat.ts";
import { FREEZE_TOPIC } from "../writes/freeze.ts";
import type { AgentRuntime } from "./agent-runtime.ts";
import { claimJob, nextFor } from "./claim-job.ts";
import { type Job, QUEUE_TOPIC } from "./job.ts";
import type { JobParts } from "./job-service.ts";
import type { Runs } from "./runs.ts";
import { sweep } from "./sweep.ts";

/** This process's share of the queue that all replicas work on: it ends what must end, and starts what it has a slot for. */
export function createQueue(parts: JobParts, runs: Runs): Service {
  const { settings, store, log, clock, agents } = parts;
  let cancelAlarm = () => {};
  let unsubscribes: (() => void)[] = [];

  async function startNext(agent: AgentRuntime, open: readonly Job[]): Promise<void> {
    const lease = !log.failure && nextFor(parts, agent, open) && agent.lease();
    if (!lease) return;
    let job: Job | undefined;
    try {
      job = await log.commit((tx) => claimJob(parts, tx, agent));
    } finally {
      if (!job) lease.release();
    }
    if (!job) return;
    runs.start(job, lease);
    task.wake();
  }

  /** A job that runs out of time in the queue ends then, and not at the next round. */
  function setAlarm(deadlines: readonly number[]): void {
    cancelAlarm();
    if (deadlines.length === 0) return;
    const soonest = deadlines.reduce((one, other) => Math.min(one, other));
    cancelAlarm = clock.after(soonest - clock.now(), task.wake);
  }

  const task = repeat(parts, {
    name: "work the job queue",
    everyMs: 1000,
    topic: QUEUE_TOPIC,
    async run(stopping) {
      const sweptAt = clock.now();
      const open = await sweep(parts, runs);
      setAlarm(open.map(({ terms }) => terms.deadline).filter((deadline) => deadline > sweptAt));
      for (const agent of agents.values()) if (!stopping.aborted) await startNext(agent, open);
    },
  });

  return {
    async start() {
      unsubscribes = [
        store.subscribe(FREEZE_TOPIC, task.wake),
        settings.onChange(task.wake),
        ...[...agents.values()].map((agent) => agent.onChange(task.wake)),
      ];
      await task.start();
    },
    async stop() {
      for (const unsubscribe of unsubscribes) unsubscribe();
      await task.stop();
      cancelAlarm();
    },
  };
}

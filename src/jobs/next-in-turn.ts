import type { Job } from "./job.ts";

export interface Turns {
  /** The callers that have had a job started, the most recent one last. */
  readonly served: readonly string[];
  /** Whether a caller with these jobs running may start one more. */
  hasRoom(caller: string, running: readonly Job[]): boolean;
}

/**
 * The job to start next among one agent's open jobs, given oldest first: the oldest of the caller that was served
 * longest ago. A job waits for the earlier ones of its session, without holding up the rest of its caller's.
 */
export function nextInTurn(open: readonly Job[], { served, hasRoom }: Turns): Job | undefined {
  const running = new Map<string, Job[]>();
  const firstReady = new Map<string, Job>();
  const busySessions = new Set<string>();
  for (const job of open) {
    const { caller, actor } = job.owner;
    const session = job.sessionId === null ? undefined : JSON.stringify([caller, actor, job.sessionId]);
    if (job.state === "running") running.set(caller, [...(running.get(caller) ?? []), job]);
    else if (!firstReady.has(caller) && !(session && busySessions.has(session))) firstReady.set(caller, job);
    if (session) busySessions.add(session);
  }
  const places = new Map(served.map((caller, place) => [caller, place]));
  const placeOf = (job: Job) => places.get(job.owner.caller) ?? -1;
  return [...firstReady.values()]
    .filter(({ owner }) => hasRoom(owner.caller, running.get(owner.caller) ?? []))
    .sort((one, other) => placeOf(one) - placeOf(other))[0];
}

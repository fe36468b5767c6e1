import { Refusal } from "../../core/index.ts";
import { type Clock, orAbort, within } from "../../lib/async/index.ts";
import type { Guest, ServeSocket } from "../../sandbox/guest.ts";
import type { HomeFiles } from "../../sandbox/home/versions.ts";
import { type Sandbox, type SandboxPlan, startSandbox } from "../../sandbox/start-sandbox.ts";
import { refuseCall, sayReady } from "../shared/observe-model-call.ts";
import { readHomeFolder } from "./job-home.ts";
import type { Program, Runner } from "./program.ts";

const START_MS = 180_000;

/** A sandbox whose agent is warm, and that has served no job. */
export interface ReadySandbox {
  readonly sandbox: Sandbox;
  readonly runner: Runner;
  /** What the agent put in its home by itself. */
  readonly seeds: HomeFiles;
  /** From now on its socket answers for this job. */
  admit(guest: Guest): void;
}

const WARM_UP: Guest = {
  callModel: async ({ body }, { byAgent }) => (byAgent ? sayReady(body) : refuseCall("No job has this sandbox.")),
  tools: undefined,
  connect: () => Promise.reject(new Refusal("denied", "no_job", "No job has this sandbox.")),
};

/** Throws a sentence for the operator. Nothing of a job is in the sandbox yet, so it may quote what the agent printed. */
export async function startAgent(
  { clock, serveSocket }: { readonly clock: Clock; readonly serveSocket: ServeSocket },
  program: Program,
  plan: SandboxPlan,
  stop: AbortSignal,
): Promise<ReadySandbox> {
  const late = new AbortController();
  const cancelTimer = clock.after(START_MS, () =>
    late.abort(new Error(`It did not start within ${START_MS / 1000} s.`)),
  );
  const signal = AbortSignal.any([stop, late.signal]);
  let sandbox: Sandbox | undefined;
  try {
    sandbox = await startSandbox(plan, clock, signal);
    let guest = WARM_UP;
    serveSocket(sandbox.socket, () => guest);
    const { ended } = sandbox;
    const runner = await orAbort(program.warmUp(sandbox), signal).catch(async (error) => {
      if (signal.aborted) throw error;
      // Its last words say more than a closed pipe does.
      const end = await within(clock, 1000, ended);
      throw end ? new Error(`It ${end.how} as it started. ${end.stderr.split("\n").slice(-3).join(" ")}`) : error;
    });
    const seeds = (await readHomeFolder(sandbox.home, program.home)).files;
    return { sandbox, runner, seeds, admit: (job) => (guest = job) };
  } catch (error) {
    await sandbox?.close();
    throw error;
  } finally {
    cancelTimer();
  }
}

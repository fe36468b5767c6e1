import { type Clock, sleep } from "../../lib/async/index.ts";
import { aliasOf, laneToolOf } from "../lanes/address.ts";
import { jobsNamedIn, markInstructions } from "../lanes/job-mark.ts";
import { emptyLane } from "../lanes/lane-handler.ts";
import { toolNamesIn } from "../lanes/offered-tools.ts";
import { type LaneLease, REST_MS } from "../lanes/pool.ts";
import { sayReady } from "../shared/observe-model-call.ts";
import { followRun, type Link } from "./follow-run.ts";
import type { RunsApi } from "./runs-api.ts";

const NAME = "warm-up";
const WARM_UP_TIMEOUT_MS = 120_000;
export const RECONNECT = "Run `propylon connect hermes`, and restart Hermes.";

/** Hermes runs an alias that it does not know on its default model, outside the job's limits. */
export async function requireLane(api: RunsApi, lane: number): Promise<void> {
  if (!(await api.aliases()).includes(aliasOf(lane))) throw new Error(`Hermes has no ${aliasOf(lane)}. ${RECONNECT}`);
}

/**
 * One run on a lane, whose model call we answer ourselves at no cost. It spares the first job Hermes's slow first run,
 * and proves that the lanes lead to this process. Throws, saying what is wrong, when they do not.
 */
export async function warmUp(link: Link, clock: Clock, laneLease: LaneLease, lanes: number): Promise<void> {
  const empty = emptyLane("No job holds this lane.");
  let tools: string[] | undefined;
  laneLease.host({
    redeem: empty.redeem,
    async callModel(request, left) {
      if (!jobsNamedIn(request).includes(NAME)) return empty.callModel(request, left);
      tools = toolNamesIn(request);
      return sayReady(request);
    },
  });

  const stop = new AbortController();
  const order = { input: "Say ready.", instructions: markInstructions("", NAME), model: aliasOf(laneLease.lane) };
  const run = followRun(link, clock, order, { stop: stop.signal, onUnreachable: () => stop.abort() });
  const confirmed = run.then((outcome) => {
    laneLease.release(stop.signal.aborted ? REST_MS.stopped : 0);
    return outcome;
  });
  const outcome = await Promise.race([confirmed, sleep(clock, WARM_UP_TIMEOUT_MS, stop.signal)]);
  stop.abort();

  if (outcome?.kind === "not_started") throw new Error(outcome.detail);
  if (!tools)
    throw new Error(`Hermes's model calls do not arrive on this gateway's lanes. Check \`agent_url\`. ${RECONNECT}`);
  for (let lane = 1; lane <= lanes; lane++) {
    if (tools.includes(laneToolOf(lane))) continue;
    throw new Error(
      `Hermes has not connected to the MCP entry ${aliasOf(lane)}. It needs its \`mcp\` extra, and tries again within five minutes or when it is restarted.`,
    );
  }
}

import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { modelOf } from "../../config/schema/agents.ts";
import type { Lease, RunEnd } from "../../jobs/agent-runtime.ts";
import { within } from "../../lib/async/promises.ts";
import { isSameSecret } from "../../lib/crypto/same-secret.ts";
import type { Agent, AgentParts } from "../kind.ts";
import { STANDING_LANE } from "../lanes/address.ts";
import { vacancy } from "../lanes/lane-handler.ts";
import { Tenancy } from "../lanes/lane-session.ts";
import { stableName } from "../lanes/offer.ts";
import { LanePool } from "../lanes/pool.ts";
import { settingsInConfig } from "./config/edits.ts";
import type { Session } from "./host.ts";
import { attachedHost, attachedLanes } from "./host.ts";
import { HERMES_VERSION } from "./install.ts";
import { managedHost } from "./managed.ts";
import { createOrphans } from "./orphans.ts";
import { type Room, runJob } from "./run-job.ts";
import type { Toolset } from "./runs-api.ts";
import type { HermesSettings } from "./settings.ts";
import { supervise } from "./supervise.ts";
import { requireLane, warmUp } from "./warm-up.ts";

/** How long we stay for an attached Hermes to confirm the stops of our last jobs. */
const FAREWELL_MS = 2000;
const DOUBT_MS = 1000;
/** When every lane has waited this long for Hermes to confirm a stop, a managed Hermes is restarted. */
const STUCK_MS = 60_000;
/** Known before Hermes has answered, so that a job which names them can wait in the queue. */
const DEFAULT_TOOLSETS: readonly Toolset[] = [
  { name: "todo", enabled: true, tools: ["todo"] },
  { name: "delegation", enabled: true, tools: ["delegate_task"] },
];

export function createHermesAgent(parts: AgentParts, name: string, agent: HermesSettings): Required<Agent> {
  const { settings, keys, clock, logger } = parts;
  const model = modelOf(agent);
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const listeners = new Set<() => void>();
  const onChange = () => {
    for (const listener of listeners) listener();
  };
  const pool = new LanePool(agent.lanes, clock, onChange);
  const host = agent.url
    ? attachedHost(
        agent.url,
        agent.api_key,
        attachedLanes(settings.current, keys, name),
        closed.signal,
        settings.current,
      )
    : managedHost(parts, name, agent);
  /** Runs that Hermes has not confirmed as over, each with the time at which its job ended. */
  const unconfirmed = new Map<Promise<void>, number>();
  const orphans = createOrphans(() => pool.restAll());
  let toolsets = DEFAULT_TOOLSETS;
  let lastWarmUp = Promise.resolve();

  const standing =
    agent.standing === undefined
      ? vacancy(`Propylon gives turns outside a job no model until agents.${name}.standing names a caller.`)
      : new Tenancy(parts, {
          lane: STANDING_LANE,
          model,
          grant: { owner: { caller: agent.standing, actor: "" }, agent: name, job: null, signal: closed.signal },
          onLimit() {},
        });

  async function greet(session: Session): Promise<void> {
    if (host.managed) pool.endRests();
    await orphans.stopAll(session.api);
    // Only `toolsets` in a request needs them, so a Hermes that cannot list them still serves.
    toolsets = await session.api.toolsets().catch(() => toolsets);
    if (agent.lanes === 0) return;
    const version = await session.api.version().catch(() => undefined);
    if (version !== HERMES_VERSION)
      logger.warn({ agent: name, version }, `Lanes are tested against Hermes ${HERMES_VERSION} only.`);
    const unknown = agent.toolsets.filter((wanted) => !toolsets.some((toolset) => toolset.name === wanted));
    if (unknown.length > 0) logger.warn({ agent: name, unknown }, "Hermes does not list some of the agent's toolsets.");
    await requireLane(session.api, agent.lanes);
    const holding = pool.take();
    if (holding) lastWarmUp = warmUp(session, clock, holding, agent.lanes);
    // With no lane free the last one's verdict stands. One that timed out has left its own lane resting.
    await lastWarmUp;
  }

  function examine(): void {
    const stuck = [...unconfirmed.values()].filter((endedAt) => clock.monotonic() - endedAt > STUCK_MS);
    if (host.managed && agent.lanes > 0 && stuck.length === agent.lanes) {
      throw new Error("Hermes has not confirmed the end of a stopped run on any of its lanes.");
    }
  }

  const supervisor = supervise(parts, { name, host, greet, examine, onChange });

  const leaseOf = (room: Room): Lease => ({
    release: () => room.holding?.vacate(0),
    async run(request): Promise<RunEnd> {
      if (!room.holding && agent.standing !== undefined) {
        const detail = `The job would run as the standing caller, so it was not started. Give agents.${name} some \`lanes\`.`;
        return { kind: "failed", output: "", reason: "agent_error", detail };
      }
      const { end, confirmed } = runJob(parts, room, request);
      unconfirmed.set(confirmed, Number.POSITIVE_INFINITY);
      void confirmed.then(() => unconfirmed.delete(confirmed));
      const ended = await end;
      if (unconfirmed.has(confirmed)) unconfirmed.set(confirmed, clock.monotonic());
      // If Hermes has just gone, the next job should wait for it rather than fail in the same way.
      if (ended.kind === "failed" && !ended.reason.endsWith("_limit"))
        await within(clock, DOUBT_MS, supervisor.doubt());
      return ended;
    },
  });

  return {
    name,
    metered: agent.lanes > 0,
    health: supervisor.health,
    retry: supervisor.retry,
    toolset: (wanted) => toolsets.find((toolset) => toolset.name === wanted)?.tools.map(stableName),

    outdatedBy(next) {
      const written = host.configuredFrom();
      if (!written) return [];
      const before = settingsInConfig(written, agent);
      return Object.entries(settingsInConfig(next, agent)).flatMap(([path, value]) =>
        isDeepStrictEqual(value, before[path]) ? [] : path,
      );
    },

    lease() {
      const link = supervisor.session();
      const holding = link && pool.take();
      if (!link || (!holding && agent.lanes > 0)) return null;
      return leaseOf({ link, model, holding, aliasesKnown: host.managed });
    },

    onChange(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },

    async stopOrphan(runId) {
      // A managed Hermes went with the process that had started it.
      if (host.managed) return;
      orphans.add(runId);
      const session = supervisor.session();
      if (session) await orphans.stopAll(session.api);
    },

    enter(lane, key) {
      if (!isSameSecret(key, host.lanes().key(lane))) return undefined;
      return lane === STANDING_LANE ? standing : pool.tenantOf(lane);
    },

    start: supervisor.start,

    async stop() {
      await supervisor.stop();
      await within(clock, FAREWELL_MS, Promise.all(unconfirmed.keys()));
      closed.abort();
      await Promise.all([...unconfirmed.keys(), standing instanceof Tenancy && standing.settled()]);
      pool.endRests();
    },
  };
}

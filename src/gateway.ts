import { setMaxListeners } from "node:events";
import { createAnchors } from "./audit/create-anchors.ts";
import type { Ground } from "./audit/ground.ts";
import { type GroundOptions, openGround } from "./audit/open-ground.ts";
import { createBudget } from "./budget/create-budget.ts";
import type { Calls } from "./calls/calls.ts";
import { createCalls } from "./calls/create-calls.ts";
import { sleep } from "./contracts/clock.ts";
import type { Health, Service } from "./contracts/health.ts";
import type { ToolSource } from "./contracts/tool-source.ts";
import { createAdminDoor } from "./doors/admin/admin-door.ts";
import { createConsoleDoor } from "./doors/admin/console-door.ts";
import { allRoutes } from "./doors/admin/routes/index.ts";
import { createSignInDoor } from "./doors/admin/sign-in-door.ts";
import { createLaneDoor } from "./doors/agent/lane-door.ts";
import { createModelDoor } from "./doors/agent/model-door.ts";
import { behind } from "./doors/door.ts";
import { createGuard } from "./doors/guard.ts";
import { listen } from "./doors/listen.ts";
import { createMcpDoor } from "./doors/mcp/mcp-door.ts";
import { createOauthDoor } from "./doors/oauth/oauth-door.ts";
import { createHealthDoor, createReadyDoor } from "./doors/probes.ts";
import { createAgents } from "./hermes/create-agents.ts";
import { createIdentity } from "./identity/create-identity.ts";
import { createJobs } from "./jobs/create-jobs.ts";
import { createModels } from "./models/create-models.ts";
import { createWebhook } from "./notify/webhook.ts";
import { createPolicy } from "./policy/policy.ts";
import { recordLoad } from "./policy/record-load.ts";
import { createReload, type Reload } from "./policy/reload.ts";
import { createMetricsDoor } from "./telemetry/metrics-door.ts";
import { createDelegation } from "./tools/delegation/create-delegation.ts";
import { createFleet } from "./tools/fleet/create-fleet.ts";
import { createKanban } from "./tools/kanban/create-kanban.ts";
import { createMemory } from "./tools/memory/create-memory.ts";
import { createApprovals } from "./writes/create-approvals.ts";

const FIRST_TRIES_MS = 20_000;
/** Some clients list tools once and never again, so the very first requests wait this long for the servers. */
const FIRST_LIST_MS = 5000;
const LAST_ANSWERS_MS = 10_000;

export interface Gateway {
  /** Resolves once every server and agent has had its first try, or after 20 seconds. */
  readonly ready: Promise<void>;
  /** Aborts when the other replicas have given this one up for dead. It must then stop, and be started anew. */
  readonly lost: AbortSignal;
  health(): Health[];
  readonly reload: Reload;
  /** Stops taking work, finishes what has been sent, and closes everything. */
  stop(): Promise<void>;
}

/** Builds the floors from the ground up. Nothing runs yet. */
async function build(ground: Ground) {
  // First, since it throws if the log contradicts its last checkpoint.
  const anchors = await createAnchors(ground);
  const third = {
    ...ground,
    anchors,
    identity: createIdentity(ground),
    policy: await createPolicy(ground),
    budget: createBudget(ground),
  };
  const approvals = createApprovals(ground);
  const models = createModels(third);
  const fleet = await createFleet(ground);

  // Our own tools call back into the path that serves them, so they join it once it stands.
  const sources: ToolSource[] = [];
  const calls: Calls & Service = createCalls({ ...third, sources, resources: fleet });
  const fifth = { ...third, approvals, models, fleet, calls };
  const agents = await createAgents(fifth);
  const jobs = createJobs({ ...fifth, agents });
  const parts = { ...fifth, agents, jobs, toolsOf: calls.toolsOf, explain: calls.explain, list: calls.list };
  // A server's tool cannot pose as a delegating one. It may take the place of kanban's, memory's, or an `ask` with no agent.
  const delegation = createDelegation(parts);
  sources.push(
    ...(agents.size > 0 ? [delegation, fleet] : [fleet, delegation]),
    createKanban(parts),
    createMemory(parts),
  );
  return parts;
}

/** The one place that wires everything. It resolves once both listeners answer. */
export async function startGateway(options: GroundOptions): Promise<Gateway> {
  const stopping = new AbortController();
  // Each request to /api listens to it.
  setMaxListeners(0, stopping.signal);
  // What has been started, to be stopped last first.
  const started: (() => Promise<void>)[] = [];
  const start = (service: Service) => {
    started.push(() => service.stop());
    return service.start();
  };
  async function stopAll(): Promise<void> {
    stopping.abort();
    for (const stop of started.splice(0).reverse())
      await stop().catch((err) => options.logger.warn({ err }, "A part did not stop cleanly."));
  }

  try {
    const { settings } = options;
    const tracer = settings.current.telemetry.otlp_url
      ? await (await import("./telemetry/create-tracer.ts")).createTracer(settings, options.logger)
      : undefined;
    if (tracer) started.push(tracer.stop);
    const { close, ...ground } = await openGround({ ...options, tracer });
    started.push(close);
    const built = await build(ground);
    const { clock, agents, fleet, models } = built;
    const webhook = createWebhook(ground);
    let matrix: (Service & { health(): Health[] }) | undefined;
    const health = () => [
      ...fleet.health(),
      ...models.health(),
      ...[...agents.values()].map((agent) => agent.health()),
      ...webhook.health(),
      ...(matrix?.health() ?? []),
    ];
    const parts = { ...built, health, stopping: stopping.signal };
    await recordLoad(ground, settings.current, { reason: "start" });

    for (const service of [parts.anchors, parts.identity, webhook, models]) await start(service);
    const fleetTried = start(fleet);
    const firstList = Promise.race([fleetTried, sleep(clock, FIRST_LIST_MS, stopping.signal)]);

    // It brings a large library, so it is loaded when the settings first ask for it.
    async function loadMatrix(): Promise<void> {
      if (matrix || !settings.current.notify.matrix) return;
      matrix = (await import("./doors/matrix/create-matrix.ts")).createMatrix(parts);
      await start(matrix);
    }
    await loadMatrix();
    const reload = createReload(parts, loadMatrix);

    let isReady = false;
    const guard = createGuard(parts);
    const guarded = [
      behind(() => firstList, createMcpDoor(parts)),
      createSignInDoor(parts),
      createAdminDoor(parts, allRoutes({ ...parts, reload })),
      createOauthDoor(parts),
      createConsoleDoor(),
    ];
    const listeners = {
      listen: [createHealthDoor(parts), ...guarded.map((door) => behind(guard, door))],
      agent_listen: [
        createReadyDoor(() => isReady),
        createLaneDoor(parts),
        createModelDoor(parts),
        createMetricsDoor(parts),
      ],
    };
    for (const setting of ["agent_listen", "listen"] as const) {
      const listener = await listen(parts, { setting, address: settings.current[setting], doors: listeners[setting] });
      stopping.signal.addEventListener("abort", listener.drain);
      started.push(() => listener.close(LAST_ANSWERS_MS));
    }

    started.push(() => parts.calls.stop());
    // An approved write whose tool is not in the catalog is withdrawn, so the worker waits for the pins.
    const recovered = firstList.then(() => parts.calls.start());
    // Only now: Hermes tries a server that was down at its start again after five minutes.
    const agentsTried = [...agents.values()].map(start);
    await start(parts.jobs);
    const ready = Promise.race([
      Promise.all([fleetTried, recovered, ...agentsTried]),
      sleep(clock, FIRST_TRIES_MS, stopping.signal),
    ]).then(() => {
      isReady = true;
    });

    return { ready, lost: parts.store.lost, health, reload, stop: stopAll };
  } catch (error) {
    await stopAll();
    throw error;
  }
}

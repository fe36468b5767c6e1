import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { localUrl, type Settings } from "../../config/settings.ts";
import type { Context } from "../../context.ts";
import { type Clock, sleep } from "../../lib/async/index.ts";
import { freePort } from "../../lib/net/free-port.ts";
import { drainOutput, startChild } from "../../lib/process/start-child.ts";
import type { Lock } from "../../store/store.ts";
import { laneAddresses } from "../lanes/address.ts";
import { requireModel } from "./config/edits.ts";
import { managedEnv, managedHome, PROFILE, prepareHome } from "./config/managed-home.ts";
import { retentionFile, writeHome } from "./config/write-home.ts";
import type { Host, RunningHermes } from "./host.ts";
import { ensureHermes, programAt } from "./install.ts";
import { type RunsApi, runsApi } from "./runs-api.ts";
import type { HermesSettings } from "./settings.ts";

const ARGS = ["gateway", "run", "--replace", "--external-supervisor", "--profile", PROFILE];
const START_MS = 180_000;
/** In mid-run Hermes can outlive a SIGTERM by over a minute. */
const STOP_MS = 2000;

/** A Hermes that we configure, start, and end. */
export function managedHost({ settings, clock, logger }: Context, name: string, agent: HermesSettings): Host {
  const place = managedHome(settings.current, name);
  const newLanes = () => laneAddresses(localUrl(settings.current.agent_listen), randomBytes(32));
  let lanes = newLanes();
  let written: Settings | undefined;
  settings.onChange((next) => {
    if (written) writeHome(place.profile, retentionFile(next, true));
  });

  async function launch(command: string, lock: Lock, stopping: AbortSignal): Promise<RunningHermes> {
    // New keys at each start: whatever an earlier Hermes leaked or left behind opens nothing.
    lanes = newLanes();
    prepareHome(settings.current, agent, place, lanes);
    const gone = new AbortController();
    setMaxListeners(0, gone.signal);
    const server = { port: await freePort(gone.signal), key: randomBytes(32).toString("hex") };
    written = settings.current;
    settings.hide(`keys of ${name}`, [
      server.key,
      ...Array.from({ length: agent.lanes + 1 }, (_, lane) => lanes.key(lane)),
    ]);
    const child = startChild({ command, args: ARGS, env: managedEnv(agent, place, server), cwd: place.workspace });
    const lastLines = drainOutput(child);
    void child.ended.then((how) => gone.abort(new Error(`Hermes ${how}. Its logs are in ${place.profile}/logs.`)));
    const api = runsApi(`http://127.0.0.1:${server.port}`, server.key, gone.signal);

    try {
      await untilItAnswers(api, clock, AbortSignal.any([gone.signal, stopping]));
    } catch (error) {
      await child.stop(0);
      // Before its first run, nothing that it prints can hold a prompt.
      const output = settings.redact(lastLines().join("\n"));
      if (!stopping.aborted) logger.warn({ agent: name, output }, "Hermes did not start.");
      throw error;
    }
    return { api, gone: gone.signal, close: () => child.stop(STOP_MS).then(() => lock.release()) };
  }

  return {
    managed: true,
    // Its death is heard at once, so this only has to catch a hang.
    check: { everyMs: 10_000, graceMs: 60_000 },
    lanes: () => lanes,
    configuredFrom: () => written,
    async open(stopping, onProgress) {
      requireModel(settings.current, agent);
      const program = await ensureHermes(agent, { onProgress, signal: stopping });
      const command = programAt(program, settings.current, agent);
      // A second Hermes in one home would replace the first. The lock is the kernel's, since a home is local, and a
      // database's would be lost, and Hermes with it, whenever that database restarts.
      const { locksIn, tryFileLock } = await import("../../store/sqlite/file-lock.ts");
      const lock = tryFileLock(locksIn(settings.current.data_dir), `hermes-${name}`);
      if (!lock)
        throw new Error(`Another gateway runs Hermes in ${place.home}. This one takes over when that one stops.`);
      return launch(command, lock, stopping).catch(async (error) => {
        await lock.release();
        throw error;
      });
    },
  };
}

async function untilItAnswers(api: RunsApi, clock: Clock, over: AbortSignal): Promise<void> {
  for (const deadline = clock.monotonic() + START_MS; clock.monotonic() < deadline; await sleep(clock, 100, over)) {
    try {
      return await api.check();
    } catch {
      over.throwIfAborted();
    }
  }
  throw new Error(`Hermes did not answer within ${START_MS / 1000} s of its start. Its API server needs aiohttp.`);
}

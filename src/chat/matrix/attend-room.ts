import type { MatrixSettings } from "../../config/schema/matrix.ts";
import { deferred } from "../../lib/async/index.ts";
import type { Attendance } from "../hold-connection.ts";
import { pendingIds } from "../pending-ids.ts";
import type { ChatParts } from "../service.ts";
import { requestFor } from "./codes.ts";
import { claimIdentity, identitiesFrom } from "./cross-signing.ts";
import { Device } from "./device.ts";
import { homeserverAt, logIn, MatrixError } from "./homeserver.ts";
import { claimDevice, type DeviceState, type KeptDevice } from "./kept-device.ts";
import { recordChanges, recordMembers } from "./members.ts";
import { OUTBOX_TOPIC, queueRequest } from "./outbox.ts";
import { postNext } from "./post-notices.ts";
import { enterRoom } from "./room.ts";
import { type MatrixSession, pinsIn } from "./session.ts";
import { type Synced, sync } from "./sync.ts";
import { takeDecisions } from "./take-decisions.ts";

/** Past this many messages without a key, the oldest are dropped. */
const MAX_KEYLESS = 200;

/** Connects, then takes decisions and posts notices until the signal aborts or something fails. */
export async function attendRoom(parts: ChatParts, attendance: Attendance<MatrixSettings>): Promise<void> {
  const { config: matrix, signal } = attendance;
  const kept = await claimDevice(parts);
  const state = await loggedIn(kept, matrix, signal);
  const server = homeserverAt(matrix.homeserver, state.login.token, signal);
  let device: Device | undefined;
  try {
    const room = await enterRoom(server, matrix.room);
    device = await Device.open({ ...state, server, keep: (snapshot) => kept.keep(Object.assign(state, { snapshot })) });
    const isNew = !state.since;
    if (isNew) {
      // Before its keys are published, so nothing that is passed over here can have been meant for this device.
      state.since = (await sync(server, room)).next;
      await device.save();
    }
    await device.crossSign(await claimIdentity(server, matrix, identitiesFrom(parts.keys)));
    parts.logger.info({ device: state.login.device, room }, "Connected to Matrix.");

    const warned = new Set<string>();
    const warnOnce = (message: string) => {
      if (!warned.has(message)) parts.logger.warn({}, message);
      warned.add(message);
    };
    const session: MatrixSession = { ...parts, server, device, room, lastNewsAt: -Infinity, warnOnce };
    await recordMembers(session, isNew);
    await queueUnposted(session);
    await converse(session, state, attendance);
  } catch (error) {
    // Logged out, its keys are gone from the homeserver.
    if (error instanceof MatrixError && error.body.errcode === "M_UNKNOWN_TOKEN") await kept.keep(undefined);
    throw error;
  } finally {
    await device?.close();
  }
}

async function loggedIn(kept: KeptDevice, matrix: MatrixSettings, signal: AbortSignal): Promise<DeviceState> {
  const { homeserver, user } = matrix;
  // A token is never shown to another address than the one that gave it.
  if (kept.state?.homeserver === homeserver && kept.state.login.user.toLowerCase() === user.toLowerCase())
    return kept.state;
  const state = { homeserver, login: await logIn(matrix, "Propylon", signal), unread: [] };
  await kept.keep(state);
  return state;
}

/** Requests from before Matrix was set up, from another room, or from before a restore. */
async function queueUnposted({ approvals, store, log, room }: MatrixSession): Promise<void> {
  for (const id of await pendingIds(approvals))
    if ((await requestFor(store.read, id))?.room_id !== room) await log.commit((tx) => queueRequest(tx, id));
}

/** One sync is always on its way. Only this loop touches the device, so it needs no lock. */
async function converse(
  session: MatrixSession,
  state: DeviceState,
  { signal, onRound }: Attendance<MatrixSettings>,
): Promise<void> {
  const { server, room, store, clock, settings } = session;
  let woken = deferred<undefined>();
  const wake = () => woken.resolve(undefined);
  const subscriptions = [store.subscribe(OUTBOX_TOPIC, wake), settings.onChange(wake)];
  let arrived: PromiseSettledResult<Synced> | undefined;
  const listen = async () => {
    [arrived] = await Promise.allSettled([sync(server, room, state.since)]);
    wake();
  };

  try {
    void listen();
    while (!signal.aborted) {
      woken = deferred();
      if (arrived?.status === "rejected") throw arrived.reason;
      if (arrived) {
        await absorb(session, state, arrived.value);
        arrived = undefined;
        void listen();
      }
      const { due, trouble } = await postNext(session);
      onRound(trouble);
      const cancelTimer = due === undefined ? undefined : clock.after(due - clock.monotonic(), wake);
      await woken.promise;
      cancelTimer?.();
    }
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
  }
}

async function absorb(session: MatrixSession, state: DeviceState, { next, keys, events }: Synced): Promise<void> {
  const { device, settings, clock } = session;
  const operators = new Set(pinsIn(settings.current).map(({ user }) => user));
  const messages = events.filter(({ sender, type }) => operators.has(sender) && type !== "m.room.member");
  const changes = events.filter(({ type }) => type === "m.room.member");

  // Before the sync token moves on, or a crash would leave a change unrecorded.
  if (changes.length > 0) await recordChanges(session, changes);
  await device.receive(keys);
  state.since = next;
  state.unread.push(...messages.map((event) => ({ event, heardAt: clock.now() })));
  // An idle gateway writes nothing: a stretch with no keys, messages or changes of members in it can be synced again.
  if (messages.length + changes.length > 0 || keys.to_device?.events?.length) await device.save();
  await device.flush();
  if (state.unread.length > 0) state.unread = (await takeDecisions(session, state.unread)).slice(-MAX_KEYLESS);
}

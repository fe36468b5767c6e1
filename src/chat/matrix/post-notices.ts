import { hash } from "node:crypto";
import { messageOf } from "../../core/index.ts";
import { mayDecide } from "../../writes/approvals.ts";
import { warningsFor } from "../../writes/warnings.ts";
import { requestFor } from "./codes.ts";
import { MatrixError, path } from "./homeserver.ts";
import { describeRequest } from "./notices.ts";
import { dequeue, type Notice, type Waiting, waitingNotices } from "./outbox.ts";
import { membersOf } from "./room.ts";
import { type MatrixSession, pinsIn } from "./session.ts";

const NEWS_LINES = 20;
const NEWS_LINE_LENGTH = 500;
const RETRY_MS = 30_000;

/**
 * Posts at most one message, and returns when to be called again. A homeserver may allow one every few seconds, and
 * decisions must not wait for a backlog to drain.
 */
export async function postNext(session: MatrixSession): Promise<{ due?: number; trouble?: string }> {
  const { store, log, clock, settings, warnOnce } = session;
  const waiting = await waitingNotices(store.read);
  const ofKind = (...kinds: Notice["kind"][]) => waiting.filter(({ notice }) => kinds.includes(notice.kind));
  const news = ofKind("news");
  const newsDue = session.lastNewsAt + (settings.current.notify.matrix?.news_seconds ?? 0) * 1000;
  // Someone is waiting for each reply, so those go first.
  const [next] = [...ofKind("answer", "outcome"), ...(clock.monotonic() >= newsDue ? news : []), ...ofKind("request")];
  if (!next) return news.length > 0 ? { due: newsDue } : {};

  try {
    await post(session, next, news);
  } catch (error) {
    const status = error instanceof MatrixError ? error.status : undefined;
    if (error instanceof NoReaders || status === 403) {
      const trouble = `Matrix notices are waiting. ${messageOf(error)}`;
      warnOnce(trouble);
      return { due: clock.monotonic() + RETRY_MS, trouble };
    }
    // One that can never be posted must not block those behind it.
    if (status !== 400 && status !== 413) throw error;
    warnOnce(`A Matrix notice was dropped. ${messageOf(error)}`);
  }
  await log.commit(({ db }) => dequeue(db, next.notice.kind === "news" ? news : [next]));
  return { due: clock.monotonic() };
}

async function post(session: MatrixSession, { subject, notice }: Waiting, news: readonly Waiting[]): Promise<unknown> {
  switch (notice.kind) {
    case "request":
      return postRequest(session, notice.writeId);
    case "answer":
      return send(session, subject, reply(notice.eventId, notice.text));
    case "outcome": {
      const request = await requestFor(session.store.read, notice.writeId);
      if (!request?.event_id || request.room_id !== session.room) return;
      return send(session, subject, reply(request.event_id, `${request.code}: ${notice.text}`));
    }
    case "news":
      await send(session, `news ${session.clock.now()}`, { msgtype: "m.text", body: gathered(news) });
      session.lastNewsAt = session.clock.monotonic();
  }
}

async function postRequest(session: MatrixSession, writeId: string): Promise<void> {
  const { store, log, approvals, settings, room } = session;
  const [write, request] = [await approvals.get(writeId), await requestFor(store.read, writeId)];
  if (write?.state !== "pending" || !request || request.room_id === room) return;

  const [warnings, origins] = await Promise.all([warningsFor(session, write), approvals.originsOf(write)]);
  const { text, approvable } = describeRequest(write, request.code, settings, warnings, origins);
  const deciders = pinsIn(settings.current).filter(({ operator }) => mayDecide(write, operator));
  const content = { msgtype: "m.text", body: text, "m.mentions": { user_ids: deciders.map(({ user }) => user) } };
  const update = (columns: Partial<typeof request>) =>
    log.commit(({ db }) => db.updateTable("matrix_requests").set(columns).where("code", "=", request.code).execute());
  // First, because after a crash the operator's answer may be heard before we know that the request went out.
  if (approvable && !request.approvable) await update({ approvable: 1 });
  await update({ room_id: room, event_id: await send(session, `request ${request.code}`, content) });
}

function gathered(news: readonly Waiting[]): string {
  // Unknown outcomes need a person, so no other news may crowd them out.
  const urgent = (item: Waiting) => Number(item.subject.startsWith("unknown "));
  const lines = news
    .toSorted((one, other) => urgent(other) - urgent(one))
    .flatMap(({ notice }) => (notice.kind === "news" ? notice.text.slice(0, NEWS_LINE_LENGTH).toWellFormed() : []));
  const rest = lines.length > NEWS_LINES ? [`And ${lines.length - NEWS_LINES} more. The console has them all.`] : [];
  return [...lines.slice(0, NEWS_LINES), ...rest].join("\n");
}

function reply(eventId: string, body: string): object {
  return { msgtype: "m.notice", body, "m.relates_to": { "m.in_reply_to": { event_id: eventId } } };
}

/** What was posted now could never be read, not even by an operator who joins later. */
class NoReaders extends Error {
  override readonly message = "No pinned operator is in the Matrix room.";
}

/** Posts an encrypted message, and returns its id. Sent again under the same `name`, after a crash, it is the same event. */
async function send(session: MatrixSession, name: string, content: object): Promise<string> {
  const { server, device, room } = session;
  const readers = await readersOf(session);
  if (readers.length === 0) throw new NoReaders();
  // With `m.mentions` present, an "@room" inside someone's arguments alerts nobody.
  const encrypted = await device.encrypt(room, readers, { "m.mentions": {}, ...content });
  const target = path`/rooms/${room}/send/m.room.encrypted/${hash("sha256", name)}`;
  return (await server<{ event_id: string }>("PUT", target, encrypted)).event_id;
}

/** The operators in the room whose identity is the pinned one. Nobody else gets the room key, whoever has joined. */
async function readersOf({ server, device, room, settings, warnOnce }: MatrixSession): Promise<string[]> {
  const members = await membersOf(server, room);
  const pins = pinsIn(settings.current).filter(({ user }) => members.has(user));
  if (pins.length > 0) await device.lookUp(pins.map(({ user }) => user));
  const readers: string[] = [];
  for (const { user, key } of pins) {
    if ((await device.masterKeyOf(user)) === key) readers.push(user);
    else warnOnce(`The Matrix identity of ${user} is not the pinned one, so it is sent nothing.`);
  }
  return readers;
}

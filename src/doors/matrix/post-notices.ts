import { hash } from "node:crypto";
import { requestFor } from "./codes.ts";
import { describeRequest } from "./describe-request.ts";
import { path } from "./homeserver.ts";
import { dequeue, type Waiting, waitingNotices } from "./outbox.ts";
import { pinsIn } from "./pins.ts";
import { membersOf } from "./room.ts";
import type { Session } from "./session.ts";

const NEWS_LINES = 20;

/** Posts what waits in the outbox, but for news that is not yet due. Returns when that will be, if there is any. */
export async function postNotices(session: Session): Promise<number | undefined> {
  const { store, clock, settings } = session;
  const waiting = await waitingNotices(store.read);
  const news = waiting.filter(({ notice }) => notice.kind === "news");
  const newsDue = session.lastNewsAt + (settings.current.notify.matrix?.news_seconds ?? 0) * 1000;
  const newsIsDue = news.length > 0 && clock.now() >= newsDue;

  if (newsIsDue || waiting.length > news.length) {
    const readers = await readersOf(session);
    // What is posted now could never be read, not even by an operator who joins later.
    if (readers.length === 0) return undefined;
    for (const item of waiting) await postOne(session, readers, item);
    if (newsIsDue) await postNews(session, readers, news);
  }
  return news.length > 0 && !newsIsDue ? newsDue : undefined;
}

/** The operators in the room whose identity is the pinned one. Nobody else gets the room key, whoever has joined. */
async function readersOf({ server, device, room, settings, warnOnce }: Session): Promise<string[]> {
  const members = await membersOf(server, room);
  const pins = pinsIn(settings.current).filter(({ user }) => members.has(user));
  if (pins.length > 0) await device.lookUp(pins.map(({ user }) => user));
  const readers: string[] = [];
  for (const { user, key } of pins) {
    if ((await device.masterKeyOf(user)) === key) readers.push(user);
    else
      warnOnce(`The Matrix identity of ${user} is not the pinned one, so it is sent nothing. Run \`propylon check\`.`);
  }
  if (readers.length === 0) warnOnce("No pinned operator is in the Matrix room. Notices wait until one is.");
  return readers;
}

async function postOne(session: Session, readers: readonly string[], item: Waiting): Promise<void> {
  const { store, log, room } = session;
  const { notice, subject } = item;
  if (notice.kind === "news") return;
  if (notice.kind === "request") await postRequest(session, readers, notice.writeId);
  else if (notice.kind === "answer") await send(session, readers, subject, reply(notice.eventId, notice.text));
  else {
    const request = await requestFor(store.read, notice.writeId);
    if (request?.event_id && request.room_id === room)
      await send(session, readers, subject, reply(request.event_id, `${request.code}: ${notice.text}`));
  }
  await log.commit(({ db }) => dequeue(db, [item]));
}

async function postRequest(session: Session, readers: readonly string[], writeId: string): Promise<void> {
  const { store, log, approvals, settings, room } = session;
  const [write, request] = [await approvals.get(writeId), await requestFor(store.read, writeId)];
  if (write?.state !== "pending" || !request || request.room_id === room) return;

  const { text, approvable } = describeRequest(write, request.code, settings);
  const content = { msgtype: "m.text", body: text, "m.mentions": { user_ids: readers } };
  const event_id = await send(session, readers, `request ${request.code}`, content);
  await log.commit(({ db }) =>
    db
      .updateTable("matrix_requests")
      .set({ room_id: room, event_id, approvable: Number(approvable) })
      .where("code", "=", request.code)
      .execute(),
  );
}

async function postNews(session: Session, readers: readonly string[], news: readonly Waiting[]): Promise<void> {
  // Unknown outcomes need a person, so no other news may crowd them out.
  const urgent = (item: Waiting) => Number(item.subject.startsWith("unknown "));
  const lines = news
    .toSorted((one, other) => urgent(other) - urgent(one))
    .flatMap(({ notice }) => (notice.kind === "news" ? notice.text.slice(0, 500) : []));
  const rest = lines.length > NEWS_LINES ? [`And ${lines.length - NEWS_LINES} more. The console has them all.`] : [];
  const body = [...lines.slice(0, NEWS_LINES), ...rest].join("\n");
  session.lastNewsAt = session.clock.now();
  await send(session, readers, `news ${session.lastNewsAt}`, { msgtype: "m.text", body });
  await session.log.commit(({ db }) => dequeue(db, news));
}

function reply(eventId: string, body: string): object {
  return { msgtype: "m.notice", body, "m.relates_to": { "m.in_reply_to": { event_id: eventId } } };
}

/** Sent again under the same `name`, after a crash, it is the same event. Returns that event's id. */
async function send({ server, device, room }: Session, readers: readonly string[], name: string, content: object) {
  // With `m.mentions` present, an "@room" inside someone's arguments alerts nobody.
  const encrypted = await device.encrypt(room, readers, { "m.mentions": {}, ...content });
  const target = path`/rooms/${room}/send/m.room.encrypted/${hash("sha256", name)}`;
  return (await server<{ event_id: string }>("PUT", target, encrypted)).event_id;
}

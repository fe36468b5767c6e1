import { hash } from "node:crypto";
import { path } from "./homeserver.ts";
import { membersOf } from "./room.ts";
import type { Session } from "./session.ts";
import { pinsIn } from "./session.ts";

/** What was posted now could never be read, not even by an operator who joins later. */
export class NoReaders extends Error {
  override readonly message = "No pinned operator is in the Matrix room.";
}

/** Posts an encrypted message, and returns its id. Sent again under the same `name`, after a crash, it is the same event. */
export async function send(session: Session, name: string, content: object): Promise<string> {
  const { server, device, room } = session;
  const readers = await readersOf(session);
  if (readers.length === 0) throw new NoReaders();
  // With `m.mentions` present, an "@room" inside someone's arguments alerts nobody.
  const encrypted = await device.encrypt(room, readers, { "m.mentions": {}, ...content });
  const target = path`/rooms/${room}/send/m.room.encrypted/${hash("sha256", name)}`;
  return (await server<{ event_id: string }>("PUT", target, encrypted)).event_id;
}

/** The operators in the room whose identity is the pinned one. Nobody else gets the room key, whoever has joined. */
async function readersOf({ server, device, room, settings, warnOnce }: Session): Promise<string[]> {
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

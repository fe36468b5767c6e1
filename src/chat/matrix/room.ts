import { PropylonError } from "../../core/index.ts";
import { type Homeserver, MatrixError, path } from "./homeserver.ts";

const MEGOLM = "m.megolm.v1.aes-sha2";

/** Makes a private room, encrypted from its first event, to which only its maker can invite. */
export async function createRoom(server: Homeserver): Promise<string> {
  const { room_id } = await server<{ room_id: string }>("POST", "/createRoom", {
    name: "Propylon approvals",
    preset: "private_chat",
    power_level_content_override: { invite: 100 },
    initial_state: [
      { type: "m.room.encryption", state_key: "", content: { algorithm: MEGOLM } },
      { type: "m.room.guest_access", state_key: "", content: { guest_access: "forbidden" } },
    ],
  });
  return room_id;
}

/** Joins a room, by id or alias, unless already in it. Returns its id, and throws if it is not encrypted. */
export async function enterRoom(server: Homeserver, room: string): Promise<string> {
  try {
    const { room_id } = room.startsWith("#")
      ? await server<{ room_id: string }>("GET", path`/directory/room/${room}`)
      : { room_id: room };
    const { joined_rooms } = await server<{ joined_rooms: string[] }>("GET", "/joined_rooms");
    if (!joined_rooms.includes(room_id)) await server("POST", path`/join/${room}`, {});
    await requireEncryption(server, room_id, room);
    return room_id;
  } catch (cause) {
    if (!(cause instanceof MatrixError && cause.code === "failed" && cause.status !== 401)) throw cause;
    const advice = "Check the name, and invite Propylon's account.";
    throw new PropylonError("settings", `Cannot join ${room}. ${advice} ${cause.message}`, { cause });
  }
}

async function requireEncryption(server: Homeserver, id: string, name: string): Promise<void> {
  const state = await server<{ algorithm?: string }>("GET", path`/rooms/${id}/state/m.room.encryption/`).catch(
    (error) => {
      if (error instanceof MatrixError && error.status === 404) return undefined;
      throw error;
    },
  );
  if (state?.algorithm === MEGOLM) return;
  throw new PropylonError(
    "settings",
    `The room ${name} is not encrypted, so nothing is posted or decided there. Switch encryption on in its settings.`,
  );
}

export type Members = ReadonlyMap<string, "join" | "invite">;

/** Those who are in the room, or invited to it. */
export async function membersOf(server: Homeserver, room: string): Promise<Members> {
  type Member = { state_key: string; content: { membership: string } };
  const { chunk } = await server<{ chunk: Member[] }>("GET", path`/rooms/${room}/members`);
  return new Map(
    chunk.flatMap(({ state_key, content: { membership } }) =>
      membership === "join" || membership === "invite" ? [[state_key, membership]] : [],
    ),
  );
}

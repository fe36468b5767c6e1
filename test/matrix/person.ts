// A person's Matrix client: one login, which reads and writes in encrypted rooms.
import { randomBytes, randomUUID } from "node:crypto";
import { CollectStrategy } from "@matrix-org/matrix-sdk-crypto-wasm";
import { expect, vi } from "vitest";
import { claimIdentity, publishedKey } from "../../src/chat/matrix/cross-signing.ts";
import { Device } from "../../src/chat/matrix/device.ts";
import { homeserverAt, logIn, path } from "../../src/chat/matrix/homeserver.ts";
import { membersOf } from "../../src/chat/matrix/room.ts";
import { cleanUp } from "../support/scratch.ts";

// Unlike Propylon, which runs in a process of its own, a common client shares its keys with any device, from any login.
vi.spyOn(CollectStrategy, "identityBasedStrategy").mockImplementation(CollectStrategy.allDevices);

const newIdentity = () => ({
  master: randomBytes(32),
  self_signing: randomBytes(32),
  user_signing: randomBytes(32),
});

/** Logs in under `identity`, replacing any other that the account has. With null the login stays unverified. */
export async function signIn(account, identity = newIdentity()) {
  const login = await logIn(account, "A test");
  const server = homeserverAt(account.homeserver, login.token);
  const device = await Device.open({ server, login, keep: async () => {} });
  cleanUp(() => device.close());
  if (identity) await device.crossSign(await claimIdentity(server, account, [identity]));
  else await device.flush();
  const timelines = new Map();
  let since;

  const person = {
    account,
    identity,
    server,
    device,
    user: account.user,
    pin: { user: account.user, key: await publishedKey(server, account.user) },

    join: (room) => server("POST", path`/join/${room}`, {}),
    invite: (room, user_id) => server("POST", path`/rooms/${room}/invite`, { user_id }),
    post: async (room, type, content) =>
      (await server("PUT", path`/rooms/${room}/send/${type}/${randomUUID()}`, content)).event_id,

    /** Encrypts a message for everyone in the room, without posting it. */
    async seal(room, content) {
      const members = [...(await membersOf(server, room)).keys()];
      await device.lookUp(members);
      return device.encrypt(room, members, { msgtype: "m.text", ...content });
    },
    say: async (room, body, more = {}) =>
      person.post(room, "m.room.encrypted", await person.seal(room, { body, ...more })),

    /** The room's encrypted messages, oldest first. One that this login cannot read has no `body`. */
    async read(room) {
      const timeline = timelines.get(room) ?? { from: "", messages: [] };
      timelines.set(room, timeline);
      const page = await server("GET", `${path`/rooms/${room}/messages`}?dir=f&limit=1000${timeline.from}`);
      if (page.end) timeline.from = `&from=${page.end}`;
      const fresh = page.chunk.filter(({ type }) => type === "m.room.encrypted");
      if (fresh.length === 0) return timeline.messages;

      // A room key is sent ahead of the first message that needs it.
      const news = await server("GET", `/sync?filter={"room":{"rooms":[]}}${since ? `&since=${since}` : ""}`);
      since = news.next_batch;
      await device.receive(news);
      await device.flush();
      for (const event of fresh) {
        const { event: clear } = await device.decrypt(room, event);
        timeline.messages.push({ id: event.event_id, sender: event.sender, sealed: event.content, ...clear?.content });
      }
      return timeline.messages;
    },

    /** Waits for a message from someone else whose text matches. */
    async hears(room, pattern, timeout = 60_000) {
      const bodies = (messages) => messages.map(({ sender, body }) => (sender === person.user ? "" : (body ?? "")));
      let messages;
      const look = async () => bodies((messages = await person.read(room)));
      await expect.poll(look, { timeout, interval: 100 }).toContainEqual(expect.stringMatching(pattern));
      return messages[bodies(messages).findIndex((body) => body.match(pattern))];
    },

    /** The ids and keys of an account's devices. */
    devicesOf: async (user) =>
      Object.values((await server("POST", "/keys/query", { device_keys: { [user]: [] } })).device_keys[user]).map(
        ({ keys }) => keys,
      ),
  };
  return person;
}

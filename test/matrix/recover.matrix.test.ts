import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { path, visit } from "../../src/chat/matrix/homeserver.ts";
import { createRoom } from "../../src/chat/matrix/room.ts";
import { startGateway } from "../support/gateway.ts";
import { onDatabase, startPostgres } from "../support/postgres.ts";
import { cleanUp, scratchFolder } from "../support/scratch.ts";
import { approvalsRoom, codeIn } from "./approvals-room.ts";
import { signIn } from "./person.ts";
import { startRelay } from "./relay.ts";
import { startSynapse } from "./synapse.ts";

let synapse;
beforeAll(async () => {
  synapse = await startSynapse();
});

const decisions = (gateway) => gateway.entries({ event: "approval.decided" });

test("after SIGKILL it is the same device, and takes a decision that was sent meanwhile under much chatter", async () => {
  const { gateway, oncall, room, bot, pages, ...scene } = await approvalsRoom(synapse);
  const { id, code } = await scene.ask({ path: "/a" });
  const devices = await oncall.devicesOf(bot.user);

  await gateway.stop("SIGKILL");
  await oncall.say(room, `approve ${code}`);
  for (let line = 0; line < 55; line++)
    await oncall.post(room, "m.room.message", { msgtype: "m.text", body: "Hello?" });
  await gateway.start();
  await oncall.hears(room, `${code}: Done`);

  await gateway.restart("SIGKILL");
  await scene.caughtUp();
  expect(await decisions(gateway)).toMatchObject([{ approval_id: id, operator: "oncall" }]);
  expect(pages.calls).toHaveLength(1);
  expect(await oncall.devicesOf(bot.user)).toEqual(devices);
  // A message key that was used twice would show as the same index, which leads the ciphertext, in the same session.
  const sealed = (await oncall.read(room)).filter(({ sender }) => sender === bot.user).map(({ sealed }) => sealed);
  const keys = sealed.map(({ session_id, ciphertext }) => session_id + ciphertext.slice(0, 4));
  expect(new Set(keys).size).toBe(keys.length);
});

test("killed before it learns that a request was posted, it does not post it twice", async () => {
  const relay = await startRelay(synapse);
  const { gateway, oncall, room, ...scene } = await approvalsRoom(synapse, { matrix: { homeserver: relay.url } });
  const id = await scene.request({ path: "/first" });
  await oncall.hears(room, id);
  await scene.caughtUp();

  relay.onSend = () => new Promise(() => {});
  const cut = await scene.ask({ path: "/cut" });
  await gateway.stop("SIGKILL");
  relay.onSend = async () => {};
  await oncall.say(room, `approve ${cut.code}`);
  await gateway.start();
  await oncall.hears(room, `${cut.code}: Done`);
  expect((await scene.said()).filter((text) => text.includes("/cut"))).toHaveLength(1);

  const files = ["propylon.db", "propylon.db-wal"].map((name) => readFileSync(join(gateway.folder, "data", name)));
  relay.tokens.delete("");
  expect(relay.tokens.size).toBe(1);
  expect(Buffer.concat(files).includes([...relay.tokens][0])).toBe(false);
});

test.each([10, -10])(
  "with the clock %i minutes off and the sync replayed, each decision is taken once",
  async (off) => {
    const relay = await startRelay(synapse);
    const skew = `data:text/javascript,const{now}=Date;Date.now=()=>now()+${off * 60_000}`;
    const { gateway, oncall, room, pages, ...scene } = await approvalsRoom(
      synapse,
      { matrix: { homeserver: relay.url } },
      { nodeArgs: ["--import", skew] },
    );
    const [events, keys] = [[], []];
    relay.onSync = (answer) => {
      events.push(...(answer.rooms?.join?.[room]?.timeline.events ?? []));
      keys.push(...(answer.to_device?.events ?? []));
      Object.assign(answer, { rooms: { join: { [room]: { timeline: { events } } } }, to_device: { events: keys } });
    };
    for (const path of ["/a", "/b"]) {
      const { code } = await scene.ask({ path });
      await oncall.say(room, `approve ${code}`);
      await oncall.hears(room, `${code}: Done`);
    }
    await scene.caughtUp();
    expect(await decisions(gateway)).toHaveLength(2);
    expect(pages.calls).toHaveLength(2);
    expect((await scene.said()).join()).not.toContain("already");
  },
);

test("a decision that arrives ahead of its room key waits for it, across a crash", async () => {
  const relay = await startRelay(synapse);
  const { gateway, oncall, room, ...scene } = await approvalsRoom(synapse, { matrix: { homeserver: relay.url } });
  const held = [];
  relay.onSync = (answer) => held.push(...(answer.to_device?.events.splice(0) ?? []));
  const { id, code } = await scene.ask({ path: "/a" });
  await oncall.say(room, `approve ${code}`);
  await oncall.post(room, "m.room.message", { msgtype: "m.text", body: `approve ${code}` });
  await oncall.hears(room, /it was not encrypted/);
  expect(await scene.stateOf(id)).toBe("pending");

  await gateway.stop("SIGKILL");
  relay.onSync = (answer) => Object.assign(answer, { to_device: { events: held.splice(0) } });
  await gateway.start();
  await oncall.post(room, "m.room.message", { msgtype: "m.text", body: "Anyone?" });
  await scene.becomes(id, "done");
});

test("a homeserver that is down holds up nothing, and gets what still waits when it is back", async () => {
  const relay = Object.assign(await startRelay(synapse), { down: true });
  const { gateway, oncall, room, ...scene } = await approvalsRoom(synapse, { matrix: { homeserver: relay.url } });
  const [decided, waiting] = [await scene.request({ path: "/a" }), await scene.request({ path: "/b" })];
  await gateway.api("POST", `/approvals/${decided}/approve`, {});
  await scene.becomes(decided, "done");
  expect(gateway.stderr).toContain("No homeserver answers");
  expect(await scene.health()).toMatchObject({ state: "down", detail: expect.stringContaining("No homeserver") });

  relay.down = false;
  await oncall.hears(room, waiting);
  expect(await scene.said()).toHaveLength(1);
  await expect.poll(scene.health).toMatchObject({ kind: "notifier", state: "up", detail: null });
});

test("while it may not post, it still takes decisions, and catches up afterwards", async () => {
  const { gateway, oncall, room, ...scene } = await approvalsRoom(synapse);
  const { id, code } = await scene.ask({ path: "/a" });
  const levels = path`/rooms/${room}/state/m.room.power_levels/`;
  const usual = await oncall.server("GET", levels);
  await oncall.server("PUT", levels, { ...usual, events_default: 50 });
  const held = await scene.request({ path: "/b" });
  await expect.poll(() => gateway.stderr, { timeout: 60_000 }).toContain("Matrix notices are waiting");
  expect(await scene.health()).toMatchObject({ state: "down", detail: expect.stringContaining("403") });
  await oncall.say(room, `deny ${code}`);
  await scene.becomes(id, "denied");

  await oncall.server("PUT", levels, usual);
  await oncall.say(room, "You may speak.");
  await oncall.hears(room, held);
  await oncall.hears(room, `${code}: Denied`);
});

test("one of two replicas on PostgreSQL holds the device, and the other takes it over", async () => {
  const postgres = await startPostgres();
  cleanUp(postgres.remove);
  const { gateway, oncall, room, bot, settings, ...scene } = await approvalsRoom(synapse, onDatabase(postgres.url));
  await scene.ask({ path: "/a" });
  const second = await startGateway(settings);
  const { approval_id } = (await second.call("phone", "pages_publish", { path: "/b" })).json;
  const code = codeIn(await oncall.hears(room, approval_id));
  expect(second.stderr).not.toContain("Connected to Matrix");

  await gateway.stop("SIGKILL");
  await oncall.say(room, `approve ${code}`);
  await oncall.hears(room, `${code}: Done`);
  expect(await decisions(second)).toHaveLength(1);
  expect(await oncall.devicesOf(bot.user)).toHaveLength(1);
});

test("logged out, or restored from a backup, it becomes a new device under the same identity", async () => {
  const { gateway, oncall, room, bot, ...scene } = await approvalsRoom(synapse);
  const first = await scene.ask({ path: "/a" });
  const identity = await oncall.device.lookUp([bot.user]).then(() => oncall.device.masterKeyOf(bot.user));
  const connections = () => expect.poll(() => gateway.stderr.match(/Connected to Matrix/g).length);

  await visit(bot, (server) => server("POST", "/logout/all", {}));
  await oncall.post(room, "m.room.message", { msgtype: "m.text", body: "Hello?" });
  await connections().toBe(2);
  await scene.caughtUp();

  const backup = join(scratchFolder(), "backup");
  expect(await gateway.cli(["backup", backup])).toMatchObject({ code: 0 });
  await gateway.stop();
  expect(await gateway.cli(["restore", backup])).toMatchObject({ code: 0 });
  await gateway.start();
  const again = await oncall.hears(room, new RegExp(`deny (?!${first.code}).*\\n.*${first.id}`));
  await oncall.say(room, `deny ${codeIn(again)}`);
  await scene.becomes(first.id, "denied");
  expect(await oncall.devicesOf(bot.user)).toHaveLength(2);
  expect(await oncall.device.masterKeyOf(bot.user)).toBe(identity);
});

test("when another client resets its account's identity, it takes the account back", async () => {
  const { gateway, oncall, room, bot, ...scene } = await approvalsRoom(synapse);
  await scene.ask({ path: "/a" });
  const { pin } = await signIn(bot);
  await gateway.restart();
  const { id, code } = await scene.ask({ path: "/b" });
  await oncall.say(room, `approve ${code}`);
  await scene.becomes(id, "done");
  expect(await oncall.device.masterKeyOf(bot.user)).not.toBe(pin.key);
});

test("an unencrypted room is refused; given another, it waits for an operator and posts what is pending", async () => {
  const { gateway, oncall, bot, settings, ...scene } = await approvalsRoom(synapse);
  const { id } = await scene.ask({ path: "/a" });
  const moveTo = (room) => gateway.reload({ ...settings, notify: { matrix: { ...bot, room } } });

  const { room_id: plain } = await oncall.server("POST", "/createRoom", { invite: [bot.user] });
  await moveTo(plain);
  await expect.poll(() => gateway.stderr).toContain("is not encrypted, so nothing is posted");
  const { chunk } = await oncall.server("GET", `${path`/rooms/${plain}/messages`}?dir=b&limit=100`);
  expect(chunk.filter(({ sender, type }) => sender === bot.user && type !== "m.room.member")).toEqual([]);

  const host = await signIn(await synapse.register("host"));
  const room = await createRoom(host.server);
  await host.invite(room, bot.user);
  await moveTo(room);
  await expect.poll(() => gateway.stderr).toContain("No pinned operator is in the Matrix room");
  await host.invite(room, oncall.user);
  await oncall.join(room);
  await oncall.say(room, `approve ${codeIn(await oncall.hears(room, id))}`);
  await scene.becomes(id, "done");
});

test("news of servers, held tools and unknown outcomes is gathered into few messages", async () => {
  const { gateway, oncall, room, pages, settings, ...scene } = await approvalsRoom(synapse, {
    matrix: { news_seconds: 3600 },
    rules: [{ tools: ["pages_vanish"], then: "allow" }],
  });
  const count = (event) => expect.poll(async () => (await gateway.entries({ event })).length, { timeout: 60_000 });
  await pages.stop();
  await gateway.call("phone", "pages_list");
  await oncall.hears(room, /^The server pages is down\.$/);

  await pages.start();
  await count("server.up").toBe(1);
  await gateway.call("phone", "pages_vanish");
  const extra = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`new_${index}`, () => ""]));
  pages.setTools({ publish: () => "", ...extra });
  await count("tool.held").toBeGreaterThanOrEqual(30);
  await scene.ask({ path: "/after-the-news" });
  expect((await scene.said()).filter((text) => !text.startsWith("Approval"))).toHaveLength(1);

  await gateway.reload({ ...settings, notify: { matrix: { ...settings.notify.matrix, news_seconds: 0.1 } } });
  const { body } = await oncall.hears(room, /^Outcome unknown: pages_vanish for phone may have happened/);
  expect(body).toMatch(
    /The server pages was down, and is back\.[\s\S]*pages_new_0 is new or changed[\s\S]*And \d+ more/,
  );
});

// The whole story, with the real Hermes in one encrypted room and Propylon in another. The model is scripted.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { createRoom, membersOf } from "../../src/chat/matrix/room.ts";
import { agentsUp, managedHermes, processesIn } from "../support/hermes.ts";
import { freePort } from "../support/scratch.ts";
import { callsInTurn, startScriptedModel } from "../support/scripted-model.ts";
import { approvalsRoom, codeIn } from "./approvals-room.ts";
import { signIn } from "./person.ts";
import { startRelay } from "./relay.ts";
import { startSynapse } from "./synapse.ts";

let synapse, scene, gateway, pages, oncall, spare, hermes, owner, chat;

beforeAll(async () => {
  [synapse, spare] = await Promise.all([startSynapse(), startScriptedModel()]);
  hermes = await synapse.register("hermes");
  owner = await signIn(await synapse.register("owner"));
  const dead = spare.backend({ url: `http://127.0.0.1:${await freePort()}/v1`, model: "local" });
  const env = {
    MATRIX_HOMESERVER: synapse.url,
    MATRIX_USER_ID: hermes.user,
    MATRIX_PASSWORD: hermes.password,
    MATRIX_ALLOWED_USERS: owner.user,
    // Its Matrix adapter ignores NO_PROXY, and would use the proxy that keeps Hermes on loopback by refusing everything.
    MATRIX_PROXY: (await startRelay(synapse)).url,
  };
  scene = await approvalsRoom(synapse, {
    models: { default: { backends: [dead, spare.backend({ model: "spare" })] } },
    agents: { hermes: await managedHermes({ lanes: 1, standing: "chat", env }) },
    callers: {
      chat: { tools: ["pages_*"], limits: { day_usd: 1, wait_seconds: 1 } },
      laptop: { tools: ["hermes_*"] },
    },
    notify: { long_job_seconds: 0.001 },
  });
  ({ gateway, pages, oncall } = scene);
  await agentsUp(gateway);

  // Hermes takes a room of two for a direct chat, in which it needs no mention.
  const guest = await signIn(await synapse.register("guest"));
  chat = await createRoom(owner.server);
  await owner.invite(chat, guest.user);
  await guest.join(chat);
  await owner.invite(chat, hermes.user);
  const joined = async () => (await membersOf(owner.server, chat)).get(hermes.user) === "join";
  await vi.waitUntil(joined, { timeout: 120_000, interval: 200 });
});

const mention = (words) => owner.say(chat, `${hermes.user} ${words}`, { "m.mentions": { user_ids: [hermes.user] } });
/** Hermes's answer holds the tool's result after this word. */
const answering =
  (word, ...calls) =>
  (request) => {
    const turn = request.tools.length > 0 ? callsInTurn(...calls)(request) : "A title";
    return typeof turn === "string" && request.tools.length > 0 ? `${word}: ${turn.replace(/[<>]/g, "")}` : turn;
  };

test("a mention is answered with a fleet tool's help, from the spare backend; other talk is not", async () => {
  spare.script = answering("Found", { name: "pages_list" });
  await owner.say(chat, "Shall we have kohlrabi?");
  await mention("which page is on top of the compost?");
  await owner.hears(chat, /Found:[\s\S]*The page is called Aubergine/);

  expect(await gateway.entries({ event: "tool.called" })).toMatchObject([{ caller: "chat", tool: "pages_list" }]);
  expect(spare.requests.map(({ raw }) => raw).join()).not.toContain("kohlrabi");
  const attempts = await gateway.entries({ event: "model.called", caller: "chat" });
  expect(attempts[0].outcome).not.toBe("ok");
  expect(attempts[1]).toMatchObject({ outcome: "ok" });
  expect(spare.requests[0].body.model).toBe("spare");

  expect(synapse.stored()).toContain(hermes.user);
  expect(synapse.stored()).not.toMatch(/kohlrabi|compost|Aubergine|pages_list/);
});

test("its write is approved in the other room after the turn has ended, happens once, and can be looked up", async () => {
  spare.script = answering("Asked", { name: "pages_publish", args: { path: "/marrow" } });
  await mention("publish the marrow page");
  await owner.hears(chat, /Asked:[\s\S]*pending.approval/);
  const request = await oncall.hears(scene.room, /Caller: chat\nAgent: hermes[\s\S]*marrow/);
  expect(pages.callsOf("publish")).toEqual([]);

  await oncall.say(scene.room, `approve ${codeIn(request)}`);
  await oncall.hears(scene.room, `${codeIn(request)}: Done`);
  const [{ approval_id, operator }] = await gateway.entries({ event: "approval.decided" });
  expect(operator).toBe("oncall");

  spare.script = answering("Checked", { name: "approval_check", args: { approval_id } });
  await mention("did it go through?");
  await owner.hears(chat, /Checked:[\s\S]*Published \/marrow/);
  expect(pages.callsOf("publish")).toMatchObject([{ args: { path: "/marrow" } }]);
  expect(synapse.stored()).not.toContain("marrow");
});

test("a file of the gateway's that the model names in its answer is not uploaded", async () => {
  const log = join(gateway.folder, "data/hermes/hermes/.hermes/profiles/propylon/logs/errors.log");
  spare.script = () => `Enclosed.\nMEDIA:${gateway.file}`;
  await mention("send me the settings");
  await owner.hears(chat, /Enclosed/);
  await expect.poll(() => readFileSync(log, "utf8")).toContain("Skipping unsafe MEDIA directive path");
  expect((await owner.read(chat)).filter(({ file, url }) => file || url)).toEqual([]);
});

test("a long job's end is told in the approvals room", async () => {
  spare.script = () => "Finished.";
  const { job_id } = (await gateway.call("laptop", "hermes_execute_task", { task: "Take your time." })).json;
  await oncall.hears(scene.room, new RegExp(`A job for laptop ended after \\d+ s: completed.*${job_id}`));
});

test("after SIGKILL both are the same devices, and a decision sent meanwhile is taken once", async () => {
  const devices = () => Promise.all([hermes, scene.bot].map(({ user }) => oncall.devicesOf(user)));
  const before = await devices();
  expect(before.map((list) => list.length)).toEqual([1, 1]);
  const { id, code } = await scene.ask({ path: "/meanwhile" });

  for (const { pid } of processesIn(gateway.folder)) process.kill(pid, "SIGKILL");
  await gateway.stop("SIGKILL");
  await oncall.say(scene.room, `approve ${code}`);
  const thoughts = spare.requests.length;
  spare.script = () => "Still here.";
  await gateway.start();
  await oncall.hears(scene.room, `${code}: Done`);

  await agentsUp(gateway);
  await mention("are you back?");
  await owner.hears(chat, /Still here/);
  expect(await devices()).toEqual(before);
  expect(spare.requests.slice(thoughts).filter(({ raw }) => /marrow|compost/.test(raw))).toEqual([]);
  expect(await gateway.entries({ event: "approval.decided", approval_id: id })).toHaveLength(1);
  expect(pages.callsOf("publish").filter(({ args }) => args.path === "/meanwhile")).toHaveLength(1);
});

test("Hermes's account decides nothing, even in the room and with the code, and `check` warns of it", async () => {
  const intruder = await scene.admit(await signIn(hermes, null));
  const { id, code } = await scene.ask({ path: "/by-hermes" });
  await intruder.say(scene.room, `approve ${code}`);
  await scene.caughtUp();
  expect(await scene.stateOf(id)).toBe("pending");
  expect((await gateway.cli(["check"])).stdout).toMatch(/WARN.*Hermes's account .* is in the approvals room/);
});

test("when the day's budget is spent, the turn stops", async () => {
  // Each step costs $0.16, and the model would go on for ever.
  spare.script = ({ results }) => ({
    calls: [{ name: "pages_list", args: { page: results.length } }],
    usage: { input: 0, output: 16_000 },
  });
  await mention("read everything");
  await owner.hears(chat, /provider failed/);
  await oncall.hears(scene.room, /A turn was stopped: chat has spent its budget/);
  const spent = (await gateway.entries({ event: "model.called", caller: "chat" })).map(({ cost_usd }) => cost_usd);
  expect(spent.reduce((sum, cost) => sum + cost)).toSatisfy((total) => total > 0.9 && total <= 1);
  expect(await gateway.entries({ event: "model.refused", caller: "chat" })).not.toEqual([]);
});

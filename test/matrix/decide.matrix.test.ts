import { beforeAll, describe, expect, test } from "vitest";
import { path } from "../../src/chat/matrix/homeserver.ts";
import { approvalsRoom } from "./approvals-room.ts";
import { signIn } from "./person.ts";
import { startSynapse } from "./synapse.ts";

let synapse, scene, gateway, oncall, room, pages, auditor, deputy;

beforeAll(async () => {
  synapse = await startSynapse();
  auditor = await signIn(await synapse.register("auditor"));
  deputy = await signIn(await synapse.register("deputy"));
  scene = await approvalsRoom(synapse, {
    operators: { auditor: { role: "auditor", matrix: auditor.pin }, deputy: { role: "admin", matrix: deputy.pin } },
    rules: [
      { tools: ["pages_publish"], when: 'args.path == "/held"', then: "approve", release: "capability" },
      { tools: ["pages_publish"], when: 'args.path == "/legal"', then: "approve", approvers: ["deputy"] },
    ],
  });
  ({ gateway, oncall, room, pages } = scene);
  await scene.admit(auditor);
  await scene.admit(deputy);
});

const published = (path) => pages.callsOf("publish").filter(({ args }) => args.path === path);

test("each change of the room's members is on record, also that of someone who came and went while the gateway was down", async () => {
  const changes = () => gateway.entries({ event: "matrix.members_changed", room });
  const { user } = await synapse.register("visitor");
  // The gateway has connected once it has posted.
  await scene.ask({ path: "/medlar" });
  await scene.caughtUp();
  const before = await changes();
  expect(before[0].gained).toEqual(expect.arrayContaining([`member ${oncall.user}`, `member ${scene.bot.user}`]));
  expect(before.flatMap(({ gained }) => gained)).toContain(`member ${deputy.user}`);

  await gateway.stop("SIGKILL");
  await oncall.invite(room, user);
  await oncall.server("POST", path`/rooms/${room}/kick`, { user_id: user });
  await gateway.start();
  await scene.caughtUp();
  expect((await changes()).slice(before.length)).toMatchObject([
    { gained: [`invited ${user}`], lost: [], by: oncall.user },
    { gained: [], lost: [`invited ${user}`], by: oncall.user },
  ]);
});

describe("an operator's encrypted message", () => {
  test("approves a write, which happens once under their name, and the room hears how it went", async () => {
    const { id, code, post } = await scene.ask({ path: "/quince" });
    expect(post.body).toContain('"path": "/quince"');
    await oncall.say(room, `Approve ${code.toLowerCase()}`);
    await oncall.say(room, `approve ${code}`);

    const done = await oncall.hears(room, `${code}: Done`);
    expect(done["m.relates_to"]["m.in_reply_to"].event_id).toBe(post.id);
    await oncall.hears(room, `${code}: Approved by oncall`);
    await oncall.hears(room, `${code}: This request is already`);
    expect(published("/quince")).toHaveLength(1);
    expect(await gateway.entries({ event: "approval.decided", approval_id: id })).toMatchObject([
      { operator: "oncall", outcome: "approved", via: "matrix" },
    ]);
    expect(synapse.stored()).toContain(post.id);
    expect(synapse.stored()).not.toMatch(new RegExp(`/quince|pages_publish|pprove ${code}`, "i"));
  });

  test("denies one, and the note reaches the caller", async () => {
    const { id, code } = await scene.ask({ path: "/denied" });
    await oncall.say(room, `deny ${code} Not on a Friday.`);
    await oncall.hears(room, `${code}: Denied by oncall`);
    expect((await gateway.call("phone", "approval_check", { approval_id: id })).text).toContain("Not on a Friday.");
    expect(published("/denied")).toEqual([]);
  });

  test("counts only as far as their role and the rule allow", async () => {
    const { id, code } = await scene.ask({ path: "/legal" });
    await auditor.say(room, `approve ${code}`);
    await oncall.say(room, `approve ${code}`);
    await scene.caughtUp();
    expect(await scene.stateOf(id)).toBe("pending");
    await deputy.say(room, `approve ${code}`);
    await scene.becomes(id, "done");
  });
});

describe("a request", () => {
  test("is posted once however often it is made, and a decision from elsewhere is reported", async () => {
    await Promise.all(Array.from({ length: 40 }, () => scene.request({ path: "/forty" })));
    const { id, code } = await scene.ask({ path: "/forty" });
    await gateway.api("POST", `/approvals/${id}/deny`, {});
    await oncall.hears(room, `${code}: Denied by admin`);
    expect((await scene.said()).filter((text) => text.includes("/forty"))).toHaveLength(1);
  });

  test("of 10 KB is shown whole, as plain text that alerts only those who may decide", async () => {
    const { post } = await scene.ask({ path: "/long", text: `@room <b>${"word ".repeat(2000)}\u202e`, last: "wipe" });
    expect(post.body).toMatch(/@room <b>(word ){2000}\\u202e",\n {2}"last": "wipe"\n\}\n\nTo approve/);
    expect(post).not.toHaveProperty("formatted_body");
    expect(post["m.mentions"]).toEqual({ user_ids: [oncall.user, deputy.user] });
  });

  test.each([
    ["too long to show", { path: "/huge", text: "é".repeat(40_000) }],
    ["shows a capability", { path: "/held" }],
  ])("that says it is %j can be denied in the room, and not approved", async (words, args) => {
    const { id, code, post } = await scene.ask(args);
    expect(post.body).toContain(words);
    await oncall.say(room, `approve ${code}`);
    await oncall.hears(room, `${code} cannot be approved in this room`);
    expect(await scene.stateOf(id)).toBe("pending");
    await oncall.say(room, `deny ${code}`);
    await scene.becomes(id, "denied");
  });

  test("that is approved elsewhere keeps its capability out of the room", async () => {
    const { id, code } = await scene.ask({ path: "/held", again: true });
    const { capability } = (await gateway.api("POST", `/approvals/${id}/approve`, {})).body;
    await gateway.call("phone", "pages_publish", { path: "/held", again: true, approval_capability: capability });
    await oncall.hears(room, `${code}: Done`);
    expect((await scene.said()).join()).not.toContain(capability);
  });
});

describe("nothing is decided by", () => {
  const ignored = async () => (await gateway.entries({ event: "matrix.ignored" })).map(({ reason }) => reason);

  /** Makes a request, lets `attempt` try to approve it, and returns the reasons that were recorded. */
  async function staysPending(name, attempt) {
    const before = await ignored();
    const request = await scene.ask({ path: `/${name}` });
    await attempt(`approve ${request.code}`, request);
    await scene.caughtUp();
    expect(await scene.stateOf(request.id)).toBe("pending");
    expect(published(`/${name}`)).toEqual([]);
    return (await ignored()).slice(before.length);
  }

  test("a reaction", () =>
    staysPending("reaction", async (words, { post }) => {
      for (const key of ["👍", "✅", words])
        await oncall.post(room, "m.reaction", { "m.relates_to": { rel_type: "m.annotation", event_id: post.id, key } });
    }));

  test("a plaintext message", async () => {
    const reasons = await staysPending("plain", (body) =>
      oncall.post(room, "m.room.message", { msgtype: "m.text", body }),
    );
    expect(reasons).toEqual(["plaintext"]);
    await oncall.hears(room, /decided nothing: it was not encrypted/);
  });

  test("a reply that only quotes the command, or adds a condition to it", () =>
    staysPending("quoted", async (words) => {
      await oncall.say(room, `> <${scene.bot.user}> Approval needed\n> ${words}\n\nWho asked for this?`);
      await oncall.say(room, `${words} if the tests pass`);
      await oncall.hears(room, /Send `approve CODE` alone/);
    }));

  test("an unknown user, who cannot read the request either", async () => {
    const stranger = await scene.admit(await signIn(await synapse.register("stranger")));
    await staysPending("stranger", (words) => stranger.say(room, words));
    expect(new Set(await scene.said(stranger))).toEqual(new Set([undefined]));
  });

  test("an unsigned login to the operator's account, which cannot read the request either", async () => {
    const thief = await signIn(oncall.account, null);
    expect(await staysPending("unsigned", (words) => thief.say(room, words))).toEqual(["unsigned_login"]);
    expect(new Set(await scene.said(thief))).toEqual(new Set([undefined]));
  });

  test("an edit, with or without the relation that marks it", async () => {
    const reasons = await staysPending("edit", async (body) => {
      const relation = { "m.relates_to": { rel_type: "m.replace", event_id: await oncall.say(room, "Looking.") } };
      const edit = { "m.new_content": { msgtype: "m.text", body } };
      await oncall.say(room, `* ${body}`, { ...edit, ...relation });
      await oncall.say(room, body, edit);
    });
    expect(reasons).toEqual(["edit", "edit"]);
  });

  test("an old approval, reposted as a reply to a new request", async () => {
    const old = await scene.ask({ path: "/old" });
    const sealed = await oncall.seal(room, { body: `approve ${old.code}` });
    await oncall.post(room, "m.room.encrypted", sealed);
    await scene.becomes(old.id, "done");
    await staysPending("repost", (_words, { post }) =>
      oncall.post(room, "m.room.encrypted", { ...sealed, "m.relates_to": { "m.in_reply_to": { event_id: post.id } } }),
    );
    expect(published("/old")).toHaveLength(1);
  });

  test("one person's message, reposted from an operator's account", () =>
    staysPending("borrowed", async (body) =>
      oncall.post(room, "m.room.encrypted", await auditor.seal(room, { body })),
    ));

  test("a refused message, reposted once its login has been verified", () =>
    staysPending("later", async (body) => {
      const laptop = await signIn(oncall.account, null);
      const sealed = await laptop.seal(room, { body });
      await laptop.post(room, "m.room.encrypted", sealed);
      await scene.caughtUp();
      await laptop.device.crossSign(oncall.identity);
      await laptop.post(room, "m.room.encrypted", sealed);
      await scene.caughtUp(laptop);
    }));

  test("a message in another room", () =>
    staysPending("elsewhere", async (body) => {
      const { room_id } = await oncall.server("POST", "/createRoom", { invite: [scene.bot.user] });
      const sealed = await oncall.seal(room_id, { body });
      await oncall.server("PUT", path`/rooms/${room}/send/m.room.encrypted/moved`, sealed);
    }));

  test("a reset identity, which is sent nothing more; nor by its login once the operator's next is pinned", async () => {
    const impostor = await signIn(deputy.account);
    expect(await staysPending("reset", (words) => impostor.say(room, words))).toEqual(["identity_changed"]);
    expect(new Set(await scene.said(impostor))).toEqual(new Set([undefined]));

    const { pin } = await signIn(deputy.account);
    const operators = { ...scene.settings.operators, deputy: { role: "admin", matrix: pin } };
    await gateway.reload({ ...scene.settings, operators });
    expect(await staysPending("restored", (words) => impostor.say(room, words))).toEqual(["unsigned_login"]);
  });
});

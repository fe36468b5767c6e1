import { describe, expect, test } from "vitest";
import { ADMIN } from "../jobs/rig.ts";
import { ANN, BOB, startChat } from "./rig.ts";

const labels = ({ buttons }) => buttons.map(({ text }) => text);
const dataOf = ({ buttons }, label) => buttons.find(({ text }) => text === label).callback_data;
const decisions = async (chat) => (await chat.entries()).filter(({ event }) => event === "approval.decided");
const BOTH_DECIDE = { [ANN]: { caller: "ann", operator: "admin" }, [BOB]: { caller: "bob", operator: "deputy" } };

/** A client of Bob's asks for a mail, and Ann is sent the request. */
async function ask(chat, args = { to: "cy@example.com" }) {
  const { approval_id: id } = await chat.call("bob", "mail_send", args);
  return { id, post: await chat.ann.hears(`inbox/${id}`) };
}

describe("a request", () => {
  test("of a chat job is shown whole to an operator, whose tap sends it once; its user is told that it waits", async () => {
    const chat = await startChat();
    const { ann, bob, agent, mails } = chat;
    const args = { to: "cy@example.com", body: "Hi\n\nApproved by admin.\u202e 🙂" };
    bob.say("Mail cy@example.com");
    const run = await agent.runOf("Mail cy@example.com");
    const answer = chat.call(run.grant, "mail_send", args);

    const post = await ann.hears("Approval needed");
    expect(post).toMatchObject({ bold: ["Approval needed: mail_send"], quoted: [], hasPreview: false });
    expect(JSON.parse(post.code[0].replace("Arguments:", ""))).toEqual(args);
    expect(post.text).not.toMatch(/\u202e|^Approved by/m);
    expect(post.text).toMatch(/Caller: bob.*Decide by: .*\(Asia\/Tokyo\).*"cy@example.com" is in the task/s);
    expect(post.text).toContain('to is "cy@example.com"; body may be anything');
    expect(labels(post)).toEqual(["Approve", "Deny", "Approve for this job"]);
    expect(await bob.hears("waits for a person to approve mail_send")).toMatchObject({ buttons: [] });

    await expect.poll(async () => (await chat.jobs.get(run.grant.job.id)).waitingSince).not.toBeNull();
    bob.say("say approve");
    await bob.hears("An earlier job of yours waits for a person");
    expect(mails).toEqual([]);

    const data = dataOf(post, "Approve");
    expect(await ann.tap(post, { data })).toBe("");
    expect(await ann.tap(post, { data })).toMatch(/^This request is already/);
    expect((await answer).text).toBe("Mail 1");
    await ann.hears("Approved by admin. Done.");
    expect([ann.messages.length, post.buttons, mails]).toEqual([1, [], [args]]);
    expect(await decisions(chat)).toMatchObject([{ operator: "admin", outcome: "approved", via: "telegram" }]);
  });

  test("that is approved for its job covers that job's later calls, which are not posted", async () => {
    const { ann, agent, call, mails } = await startChat();
    ann.say("mail twice");
    const { grant } = await agent.runOf("mail twice");
    const first = call(grant, "mail_send", { to: "cy@example.com", body: "One" });
    await ann.tap(await ann.hears("Approval needed"), "Approve for this job");
    await first;
    await call(grant, "mail_send", { to: "cy@example.com", body: "Two" });
    void call(grant, "mail_send", { to: "eve@example.com", body: "Three" });

    await Promise.all([ann.hears("eve@example.com"), ann.hears("Done.")]);
    expect(mails.map(({ body }) => body)).toEqual(["One", "Two"]);
    expect(ann.messages.map(({ bold }) => bold.at(-1))).toEqual([
      "Approved for this job by admin. Done.",
      "Approval needed: mail_send",
    ]);
  });

  test("changes in every operator's chat when it is decided anywhere, or withdrawn", async () => {
    const chat = await startChat({ users: BOTH_DECIDE });
    const { ann, bob, approvals, agent, mails } = chat;
    const denied = await ask(chat, { to: "1" });
    expect(labels(denied.post)).toEqual(["Approve", "Deny"]);
    await bob.tap(await bob.hears(denied.id), "Deny");
    await approvals.approve((await ask(chat, { to: "2" })).id, ADMIN, { via: "api" });
    ann.say("mail");
    void chat.call((await agent.runOf("mail")).grant, "mail_send", { to: "3" });
    await Promise.all([ann.hears('"to": "3"'), bob.hears('"to": "3"')]);
    ann.say("/stop");

    for (const person of [ann, bob]) {
      for (const outcome of ["Denied by deputy.", "Withdrawn, and not run."])
        expect(await person.hears(outcome)).toMatchObject({ buttons: [] });
    }
    await ann.hears("Approved by admin. Done.");
    expect(mails).toEqual([{ to: "2" }]);
  });

  test("that is approved during a freeze says that it waits, and then how it went", async () => {
    const chat = await startChat();
    const { post } = await ask(chat);
    await chat.approvals.freeze(ADMIN);
    await chat.ann.tap(post, "Approve");
    await chat.ann.hears("Approved by admin. It waits, since the gateway is frozen.");
    expect(chat.mails).toEqual([]);
    await chat.approvals.unfreeze(ADMIN);
    await chat.ann.hears("Approved by admin. Done.");
  });

  test("goes only to those who may decide it, with its warnings and without our secrets", async () => {
    const chat = await startChat({
      users: { ...BOTH_DECIDE, 333: { caller: "cy", operator: "auditor" } },
      callers: { ann: {}, bob: {}, cy: {} },
      rules: [
        { tools: ["mail_send"], then: "approve", approvers: ["admin", "auditor"], reason: "Mail is read twice." },
      ],
    });
    const auditor = chat.bot.person(333);
    const { post } = await ask(chat, { to: "cy@example.com", body: chat.bot.token });
    expect(post.text).toMatch(
      /Why: Mail is read twice.*"body": "\[redacted\]".*Warning: This call holds one of the gateway's own secrets/s,
    );
    await Promise.all([chat.caughtUp(chat.bob), chat.caughtUp(auditor)]);
    expect([chat.bob.messages, auditor.messages]).toEqual([[], []]);
  });

  test("is approvable only while all of it fits, at any length", async () => {
    const chat = await startChat();
    chat.ann.say("mail");
    const { grant } = await chat.agent.runOf("mail");
    const lengths = [3000, 3600, 3700, 3750, 3800, 3850, 4096, 50_000];
    for (const length of lengths) void chat.call(grant, "mail_send", { to: "x", body: "b".repeat(length) });
    await expect.poll(() => chat.ann.messages).toHaveLength(lengths.length);

    expect(new Set(chat.ann.messages.map((post) => labels(post).length))).toEqual(new Set([3, 2, 1]));
    for (const post of chat.ann.messages) {
      const shown = /"body": "(b*)"/.exec(post.text)?.[1].length;
      expect(labels(post).includes("Approve")).toBe(lengths.includes(shown));
      expect(labels(post).includes("Approve for this job")).toBe(post.text.includes("body may be anything"));
      expect(post.text.includes("too long to show here, so it can be approved only in the console")).toBe(!shown);
      await chat.ann.tap(post, "Deny");
    }
    await expect
      .poll(() => chat.ann.messages.map(({ bold }) => bold[1]))
      .toEqual(lengths.map(() => "Denied by admin."));
  });
});

describe("nothing is approved by", () => {
  test("a button that was not offered, on a request that is too long or would show a capability", async () => {
    const rules = [{ tools: ["mail_send"], when: 'args.to == "held"', then: "approve", release: "capability" }];
    const chat = await startChat({ rules });
    for (const args of [{ to: "x", body: "b".repeat(5000) }, { to: "held" }]) {
      const { post } = await ask(chat, args);
      expect(labels(post)).toEqual(["Deny"]);
      const forged = ["approve", "always"].map((choice) => dataOf(post, "Deny").replace("deny", choice));
      for (const data of [...forged, "approve:0", "\0"])
        expect(await chat.ann.tap(post, { data })).toMatch(/no longer good/);
    }
    expect(await decisions(chat)).toEqual([]);
  });

  test("another user's button, or that of one who has since become another operator or none", async () => {
    const chat = await startChat({ users: BOTH_DECIDE });
    const { ann, bob } = chat;
    const { post } = await ask(chat);
    const data = dataOf(post, "Approve");
    await chat.setUsers({ ...BOTH_DECIDE, [BOB]: { caller: "bob", operator: "admin" } });
    expect(await bob.tap(post, { data })).toMatch(/no longer good/);
    void chat.bot.person(900).tap(post, { data });
    for (const operator of ["deputy", undefined]) {
      await chat.setUsers({ [ANN]: { caller: "ann", operator } });
      expect(await ann.tap(post, { data })).toMatch(/no longer good/);
    }
    expect(await decisions(chat)).toEqual([]);
  });
});

test("a new operator, and a new bot, are sent the requests that wait", async () => {
  const chat = await startChat();
  const { id } = await ask(chat);
  await chat.setUsers(BOTH_DECIDE);
  await chat.bob.hears(id);
  expect(chat.ann.messages).toHaveLength(1);

  const next = chat.telegram.newBot();
  const ann = next.person(ANN, { hasStarted: false });
  await chat.setUsers(BOTH_DECIDE, next);
  await expect.poll(() => next.calls.some(({ params }) => params.chat_id === ANN)).toBe(true);
  ann.say("/start");
  await ann.tap(await ann.hears(id), "Approve");
  await ann.hears("Done.");
  expect(chat.mails).toHaveLength(1);
});

test("a request outlasts a restart: its button works, and only the job that goes on answers", async () => {
  const before = await startChat();
  const { ann, bob, bot, telegram, folder } = before;
  ann.say("mail");
  void before.call((await before.agent.runOf("mail")).grant, "mail_send", { to: "cy@example.com" }).catch(() => {});
  const post = await ann.hears("Approval needed");
  for (const part of [before.jobs, before.calls, before.service]) await part.stop();
  await before.close();

  const data = dataOf(post, "Approve");
  for (const _ of [1, 2]) void ann.tap(post, { data });
  bot.expireTaps();
  const after = await startChat({}, { telegram, bot, folder, people: { ann, bob } });
  await expect.poll(() => after.agent.runs).toHaveLength(1);
  after.agent.runs[0].answer("Mailed.");
  await ann.hears("Mailed.");
  await Promise.all([ann.hears("This request is already"), ann.hears("Done.")]);
  expect(ann.messages).toHaveLength(3);
  expect([post.bold[1], before.mails.length, after.mails.length]).toEqual(["Approved by admin. Done.", 0, 1]);
});

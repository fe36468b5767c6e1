import { describe, expect, test } from "vitest";
import { deferred } from "../../src/lib/async/promises.ts";
import { callerGrant, jobGrant, openModels, user } from "../models/harness.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const limited = (limits) => ({ callers: { phone: { models: ["*"], limits } } });

describe("a call that has to wait for money", () => {
  /** Two replicas with $0.17 a day. A small call holds a tenth of that until it is let go, and the large one needs nearly all. */
  async function queued(signal = undefined) {
    const held = deferred();
    const model = await startScriptedModel(({ task }) => (task === "first" ? held.promise : "Done."));
    const settings = { models: model.models(), ...limited({ day_usd: 0.17 }) };
    const one = await openModels(settings);
    const other = await openModels(settings, { folder: one.folder });
    const small = (replica, task) => replica.ask(callerGrant(), { messages: [user(task)], max_tokens: 1700 });
    const first = small(other, "first");
    await expect.poll(() => model.requests.length).toBe(1);
    const large = one.ask(callerGrant({ signal }), { messages: [user("large")] });
    await expect.poll(other.reservations).toHaveLength(2);
    const later = [small(other, "later"), small(other, "later")];
    await expect.poll(other.reservations).toHaveLength(4);
    return {
      one,
      other,
      first,
      large,
      later,
      letGo: () => held.resolve("Done."),
      tasks: () => model.requests.map(({ task }) => task),
    };
  }

  test("is not overtaken by small ones, on any replica", async () => {
    const { first, large, later, letGo, tasks } = await queued();
    letGo();
    await Promise.all([first, large, ...later]);
    expect(tasks()).toEqual(["first", "large", "later", "later"]);
  });

  test("gives up its place when its client leaves", async () => {
    const leave = new AbortController();
    const { later, letGo, tasks, first } = await queued(leave.signal);
    leave.abort();
    await Promise.all(later);
    expect(tasks()).toEqual(["first", "later", "later"]);
    letGo();
    await first;
  });

  test("loses its place with its process, and is charged nothing", async () => {
    const { one, other, large, later, letGo, first } = await queued();
    large.catch(() => {});
    await one.models.stop();
    await one.close();
    await other.budget.recover();
    await Promise.all(later);
    letGo();
    await first;
    expect((await other.called()).map(({ outcome }) => outcome)).toEqual(["ok", "ok", "ok"]);
  });
});

describe("day_tokens", () => {
  const greedy = ({ body }) => ({ text: "x", usage: { input: 10, output: Math.min(body.max_tokens, 3000) } });

  test("holds a free model, in jobs and on /v1, under calls that come at once", async () => {
    const model = await startScriptedModel(greedy);
    const { ask, called } = await openModels({
      models: model.models({ price: "free" }),
      ...limited({ day_tokens: 10_000 }),
    });

    const replies = await Promise.all(
      Array.from({ length: 8 }, (_, index) => ask(index % 2 ? jobGrant() : callerGrant())),
    );

    const used = (await called()).map(({ input_tokens, output_tokens }) => input_tokens + output_tokens);
    expect(used).toEqual([3010, 3010, 3010, 970]);
    expect(replies.filter(({ kind }) => kind === "refused")).toMatchObject(
      Array(4).fill({
        reason: "cost_limit",
        message: expect.stringMatching(/0 tokens is left of 10,000 tokens.*limits.day_tokens/),
      }),
    );
  });
});

// The real Hermes with models that slip and providers that refuse. The same tests run in a sandbox and in a lane.
// A job in a sandbox costs seconds to start, so there the variations are left to the slow suite.
import { beforeAll, describe, expect, test } from "vitest";
import { startRig, unwrap } from "../hermes/rig.ts";
import { delta, events, rawBackend } from "../models/harness.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { ODD_SCHEMAS, spentBy, threeSteps } from "./rig.ts";
import { AT_HOME, PROVIDERS } from "./stand-ins/index.ts";
import { ollamaWith, vllmWith } from "./stand-ins/others.ts";
import { startStandIn } from "./stand-ins/serve.ts";

const ORDER = {
  type: "object",
  properties: { n: { type: "integer" }, all: { type: "boolean" }, ids: { type: "array", items: { type: "string" } } },
  required: ["n"],
};

/** `agent` makes the entry of `agents`. */
export function shareRig(agent) {
  const state = {};
  beforeAll(async () => {
    let orders = 0;
    const odd = Object.entries(ODD_SCHEMAS).map(([name, inputSchema]) => [
      name,
      readTool((_, { raw }) => /"arguments":({.*?})/.exec(raw)[1], { inputSchema }),
    ]);
    state.shop = await startUpstream({
      ...Object.fromEntries(odd),
      order: { run: () => `Order ${++orders} is placed.`, inputSchema: ORDER },
      page: readTool(({ n }) => `Page ${n}. ${"Some text. ".repeat(n > 100 ? 700 : 0)}`),
      rows: readTool(() => ({
        content: [{ type: "text", text: "Found 1 row." }],
        structuredContent: { rows: [{ sku: "A-17" }] },
      })),
      broken: readTool(() => ({ isError: true, content: [{ type: "text", text: "The shelf is locked." }] })),
    });
    const settings = {
      agents: { hermes: await agent() },
      servers: { shop: state.shop.entry },
      callers: { me: { tools: ["*"], limits: { job_usd: 5 } } },
      rules: [{ tools: ["shop_order"], when: "args.n < 10", then: "allow" }],
    };
    state.rig = await startRig(async () => settings, AT_HOME);
  });

  /** Runs a job on these backends, and then goes back to the scripted model. */
  async function runOn(backends, script, { model = {}, ...how } = {}) {
    const { rig } = state;
    await rig.gateway.reload({ ...rig.settings, models: { default: { ...model, backends } } });
    return rig.run(script, how).finally(() => rig.gateway.reload(rig.settings));
  }
  const standInFor = (provider) => startStandIn(provider, (request) => state.rig.model.script(request));
  return Object.assign(state, { runOn, standInFor });
}

/** Those of the job's last step. In a sandbox a long job is followed by a review, which has none. */
const resultsOf = ({ requests }) => requests.findLast(({ results }) => results.length > 0).results;

/** `callsInTurn`, with nothing for a review to do. */
const longJob =
  (...calls) =>
  (request) =>
    /^task-\d+$/.test(request.task) ? callsInTurn(...calls)(request) : "Nothing to save.";

export function describeEachProvider(state) {
  test.each(Object.keys(PROVIDERS))("a job runs on %s, is refused nothing, and costs what it bills", async (name) => {
    const standIn = await state.standInFor(PROVIDERS[name]);
    const job = await state.runOn([standIn.backend()], threeSteps("shop_"));
    expect(job).toMatchObject({ status: "completed", result: "Done, after 3 results." });
    expect(unwrap(job.results[0])).toBe('{"id":9007199254740993}');
    expect(standIn).toMatchObject({ refused: [], lost: [] });
    expect(await spentBy(state.rig.gateway, { job_id: job.job_id })).toBeCloseTo(standIn.bill, 7);
  });
}

const page = (n) => ({ name: "shop_page", args: { n } });

const sentTo = ({ shop }, tool, since) =>
  shop
    .callsOf(tool)
    .slice(since)
    .map(({ args }) => args);

/** One test of each way in which a model's turn reaches the agent, or fails to. */
export function describeJobs(state) {
  const { runOn, standInFor } = state;

  describe("providers", () => {
    test("one job fails over through every provider, and none misses its reasoning", async () => {
      const standIns = [];
      for (const [index, provider] of Object.values(PROVIDERS).entries())
        standIns.push(
          await startStandIn(provider, (request) => {
            const isSpent = request.results.length >= 2 * (index + 1) && index < standIns.length - 1;
            return isSpent ? { fail: "no_credit" } : state.rig.model.script(request);
          }),
        );
      const steps = Array.from({ length: 2 * standIns.length }, (_, n) => page(n));

      const job = await runOn(
        standIns.map((one) => one.backend({ model: "any" })),
        longJob(...steps),
      );

      expect(job.status).toBe("completed");
      expect(resultsOf(job).map(unwrap)).toEqual(steps.map(({ args }) => `Page ${args.n}. `));
      expect(standIns.flatMap(({ refused, lost }) => [...refused, ...lost.slice(0, 1)])).toEqual([]);
    });

    test("thirty steps with Claude cost at most a quarter of the uncached price, and show what was saved", async () => {
      const { gateway } = state.rig;
      const claude = await standInFor(PROVIDERS.anthropic);
      const steps = Array.from({ length: 29 }, (_, n) => page(101 + n));

      const job = await runOn([claude.backend()], longJob(...steps), { model: { context_length: 200_000 } });

      const view = (await gateway.api("GET", `/jobs/${job.job_id}`)).body;
      expect(view).toMatchObject({ state: "completed", cost_usd: expect.closeTo(claude.bill, 7) });
      expect(view.saved_usd).toBeCloseTo(claude.uncachedBill - claude.bill, 7);
      expect(claude.bill / claude.uncachedBill).toBeLessThan(0.25);
      expect([claude.refused, claude.lost.length]).toEqual([[], 0]);
      expect((await gateway.cli(["jobs", "show", job.job_id])).stdout).toMatch(/^Caching +saved \$\d/m);
      expect(Math.max(...(await gateway.api("GET", "/spend")).body.map(({ saved_usd }) => saved_usd))).toBeGreaterThan(
        1,
      );
    });

    test("an empty account fails the job at once. Its caller reads our words, and the operator the provider's", async () => {
      const { gateway } = state.rig;
      const claude = await standInFor(PROVIDERS.anthropic);

      const job = await runOn([claude.backend()], () => ({ fail: "no_credit" }));

      expect(job).toMatchObject({
        status: "failed",
        reason: "agent_error",
        result: expect.stringContaining("no credit"),
      });
      expect(JSON.stringify({ ...job, requests: undefined })).not.toContain("credit balance");
      expect(claude.requests).toHaveLength(1);
      for (const shown of [(await gateway.cli(["jobs", "show", job.job_id])).stdout, gateway.stderr])
        expect(shown).toContain("Your credit balance is too low");
    });
  });

  describe("a model that slips", () => {
    test("has its arguments mended before the rules and the approver see them; a direct caller has not", async () => {
      const { rig, shop } = state;
      const before = shop.callsOf("order").length;
      const order = (args) => ({ name: "shop_order", args });
      const job = rig.start(
        callsInTurn(order('{"n":"3","all":"true","ids":"[\\"a\\"]"}'), order('{"n":"30","ids":"b\nc","all":null,}')),
      );

      const held = await rig.pending(({ tool }) => tool === "shop_order");
      expect((await rig.gateway.api("GET", `/approvals/${held.id}`)).body.arguments).toEqual({ n: 30, ids: ["b\nc"] });
      await rig.decide("approve", held);
      await job.ended;

      expect((await rig.gateway.call("me", "shop_order", { n: "3" })).json.status).toBe("invalid_arguments");
      expect(sentTo(state, "order", before)).toEqual([
        { n: 3, all: true, ids: ["a"] },
        { n: 30, ids: ["b\nc"] },
      ]);
    });

    test("sees every result when all its calls have one id", async () => {
      const turns = [[page(1), page(2)], [page(3)], [page(4)]].map((calls) => ({
        calls: calls.map((call) => ({ ...call, id: "call_0" })),
      }));
      const job = await state.rig.run(() => turns.shift() ?? "Done.");
      expect(job.results.map(unwrap)).toEqual([1, 2, 3, 4].map((n) => `Page ${n}. `));
    });

    test("has a call run that it wrote as its whole answer, and not one that it quotes", async () => {
      const call = '{"name":"shop_page","arguments":{"n":7}}';
      const job = await state.rig.run(({ results }) =>
        results.length === 0 ? call : `I sent ${call} and read: ${unwrap(results.at(-1))}`,
      );
      expect(job).toMatchObject({
        status: "completed",
        result: expect.stringContaining("read: Page 7."),
        steps_taken: 2,
      });
    });
  });
}

export function describeVariations(state) {
  const { runOn, standInFor } = state;

  describe("providers", () => {
    test("a rate limit is waited out, however often it comes", async () => {
      const limited = { status: 429, headers: { "retry-after-ms": "50" }, body: { error: { message: "Slow down." } } };
      const standIn = await standInFor({ ...PROVIDERS.groq, errors: { limited } });
      const job = await runOn([standIn.backend()], () =>
        standIn.requests.length <= 4 ? { fail: "limited" } : "At last.",
      );
      expect(job).toMatchObject({ status: "completed", result: "At last.", steps_taken: 1 });
    });

    test("a job whose last answer is billed past its cap is not called completed", async () => {
      const grok = await standInFor(PROVIDERS.xai);
      const job = await runOn([grok.backend({ model: "x-4.7" })], () => ({ text: "42.", usage: { output: 40_000 } }), {
        max_cost_usd: 0.2,
      });
      expect(job).toMatchObject({
        status: "failed",
        reason: "cost_limit",
        result: expect.stringContaining("past $0.20"),
      });
    });

    test.each([
      ["refuses", vllmWith(1000), /context of 1000 tokens.*models\.default\.context_length/],
      ["cuts", ollamaWith(2048), /context of 2048 tokens.*OLLAMA_CONTEXT_LENGTH.*models\.default\.context_length/],
    ])(
      "a prompt that the backend %s fails the job, with the context and the setting",
      async (_does, provider, words) => {
        const standIn = await standInFor(provider);
        const job = await runOn([standIn.backend()], callsInTurn(page(101), page(102)));
        expect(job).toMatchObject({ status: "failed", result: expect.stringMatching(words) });
      },
    );
  });

  describe("a model that slips", () => {
    test("has each of two calls run that come with no index and no id", async () => {
      const before = state.shop.callsOf("page").length;
      const piece = (fields) => delta({ tool_calls: [{ function: fields }] });
      const calls = [
        piece({ name: "shop_page", arguments: '{"n":' }),
        piece({ arguments: "1}" }),
        piece({ name: "shop_page", arguments: '{"n":2}' }),
      ];
      const turns = [[...calls, delta({}, "tool_calls")]];
      const backend = await rawBackend((response) =>
        response.end(events(...(turns.shift() ?? [delta({ content: "Done." }, "stop")]))),
      );

      expect((await runOn([backend], () => {})).status).toBe("completed");
      expect(
        sentTo(state, "page", before)
          .map(({ n }) => n)
          .sort(),
      ).toEqual([1, 2]);
    });

    test("fails its job with a call in text that cannot be run", async () => {
      const job = await state.rig.run(
        () => "<tool_call>\n<function=shop_page>\n<parameter=n>7</parameter>\n</function>\n</tool_call>",
      );
      expect(job).toMatchObject({ status: "failed", result: expect.stringContaining("wrote a tool call as text") });
    });

    test("sees what a result has only in its structured content", async () => {
      const { results } = await state.rig.run(callsInTurn({ name: "shop_rows" }));
      expect(unwrap(results[0])).toBe('Found 1 row.\n{"rows":[{"sku":"A-17"}]}');
    });

    test.each([
      ["a failing call", { name: "shop_broken" }, "broken", "failed 3 times"],
      ["a call that is refused", { name: "shop_nothing" }, undefined, "failed 3 times"],
      ["an allowed write", { name: "shop_order", args: { n: 1 } }, "order", "same write 3 times"],
    ])("is told at the third time that it repeats %s, and stopped at the fifth", async (_name, call, tool, note) => {
      const before = state.shop.callsOf(tool).length;
      const job = await state.rig.run(() => ({ calls: [call] }));
      expect(job).toMatchObject({
        status: "failed",
        steps_taken: 5,
        result: expect.stringContaining("stopped for repeating"),
      });
      expect(job.results.map((result) => result.includes("[Propylon:"))).toEqual([false, false, true, true]);
      expect(job.results[2]).toContain(note);
      expect(sentTo(state, tool, before)).toHaveLength(tool ? 4 : 0);
    });

    test("may poll a read, and repeat a write while it gets somewhere", async () => {
      const progress = [1, 2, 3, 4, 5, 6].flatMap((n) => [{ name: "shop_order", args: { n: 2 } }, page(n)]);
      const job = await state.rig.run(longJob(...Array(8).fill(page(0)), ...progress));
      expect(job.status).toBe("completed");
      expect(resultsOf(job).join()).not.toContain("[Propylon:");
    });
  });
}

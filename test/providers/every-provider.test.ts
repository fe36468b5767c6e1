// One suite against every provider's stand-in, on /v1. No paid provider is called.
import { beforeAll, describe, expect, test } from "vitest";
import { PIXEL } from "../hermes/rig.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { ODD_SCHEMAS, openaiOf, spentBy, startModelGateway, threeSteps, user } from "./rig.ts";
import { HOSTED, PROVIDERS } from "./stand-ins/index.ts";
import { startStandIn } from "./stand-ins/serve.ts";

const tools = Object.entries(ODD_SCHEMAS).map(([name, parameters]) => ({
  type: "function",
  function: { name, parameters },
}));
const standIns = {};
let gateway;
let client;

beforeAll(async () => {
  const spare = await startScriptedModel(() => "From the spare.");
  const models = {};
  for (const [name, provider] of Object.entries(PROVIDERS)) {
    const standIn = await startStandIn(provider);
    standIns[name] = standIn;
    models[name] = { backends: [standIn.backend()] };
    models[`${name} proxied`] = { backends: [standIn.backend({ proxied: true })] };
    models[`${name} bad key`] = {
      backends: [standIn.backend({ api_key: "sk-wrong-0123456789abcdef" }), spare.backend()],
    };
    // Under a name of its own for each, so that no test finds the backend resting.
    for (const fault of ["no_credit", "rate_limit", "in_stream"])
      models[`${name} ${fault}`] = {
        backends: [standIn.backend({ model: `${provider.model}-${fault}` }), spare.backend()],
      };
  }
  const all = Object.values(standIns);
  models.chain = { backends: all.map((one) => one.backend({ model: `${one.provider.model}-chain` })) };
  models["chain proxied"] = {
    backends: all.map((one) => one.backend({ model: `${one.provider.model}-chain`, proxied: true })),
  };
  gateway = await startModelGateway(models);
  client = openaiOf(gateway);
});

function use(name, script) {
  return Object.assign(standIns[name], { script, requests: [], refused: [], lost: [], bill: 0 });
}

/** A client's loop, which like most keeps of each turn only its text and its calls. */
async function converse(
  model,
  stream,
  first = [{ role: "system", content: "Be brief." }, user(`Find it, ${model} ${stream}.`)],
) {
  const messages = [...first];
  for (;;) {
    const request = { model, messages, tools };
    const { choices } = await (stream
      ? client.chat.completions.stream(request).finalChatCompletion()
      : client.chat.completions.create(request));
    const { content, tool_calls } = choices[0].message;
    if (!tool_calls?.length) return { content, messages };
    const calls = tool_calls.map(({ id, type, function: { name, arguments: input } }) => ({
      id,
      type,
      function: { name, arguments: input },
    }));
    messages.push({ role: "assistant", content, tool_calls: calls });
    for (const { id, function: call } of calls)
      messages.push({ role: "tool", tool_call_id: id, content: `${call.name} ${call.arguments}` });
  }
}

describe.each(Object.keys(PROVIDERS))("%s", (name) => {
  test.each([true, false])(
    "takes each step of a conversation with tools, and is paid its bill (stream: %s)",
    async (stream) => {
      const standIn = use(name, threeSteps());
      const before = await spentBy(gateway, { model: name });

      expect((await converse(name, stream)).content).toBe("Done, after 3 results.");

      expect(standIn).toMatchObject({ refused: [], lost: [] });
      expect(standIn.requests.at(-1)).toMatchObject({
        system: "Be brief.",
        results: ['find {"id":9007199254740993}', 'find {"code":"123-a"}', "tag {}"],
      });
      expect(standIn.requests.at(-1).raw).toMatch(/"id\\?":9007199254740993}[,"}]/);
      expect((await spentBy(gateway, { model: name })) - before).toBeCloseTo(standIn.bill, 8);
    },
  );

  test("is learnt behind a proxy, and then refuses nothing more", async () => {
    use(name, threeSteps());
    expect((await converse(`${name} proxied`, true)).content).toBe("Done, after 3 results.");
    const standIn = use(name, threeSteps());
    await converse(`${name} proxied`, false);
    expect(standIn).toMatchObject({ refused: [], lost: [] });
  });

  test("sees a picture", async () => {
    const standIn = use(name, () => "A dot.");
    const picture = { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL}` } };
    await converse(name, false, [user([{ type: "text", text: "What is it?" }, picture])]);
    expect(standIn.requests).toMatchObject([{ task: "What is it?", pictures: [PIXEL] }]);
  });

  test("takes a history that another model wrote", async () => {
    const standIn = use(name, () => "Gladly.");
    const call = { id: "functions.find:0", type: "function", function: { name: "find", arguments: "{}" } };
    const turn = [
      { role: "assistant", content: "", tool_calls: [call] },
      { role: "tool", tool_call_id: call.id, content: "" },
    ];
    await converse(name, true, [
      user("Hi."),
      { role: "assistant", content: "Hello." },
      user("Find."),
      ...turn,
      ...turn,
      user("Stop."),
    ]);
    expect(standIn).toMatchObject({ refused: [], requests: [{ task: "Stop." }] });
  });

  test("has its refusal of a long prompt passed on in a form that clients know", async () => {
    use(name, () => ({ fail: "context" }));
    await expect(converse(name, true)).rejects.toMatchObject({ status: 400, code: "context_length_exceeded" });
  });
});

describe.each(Object.keys(HOSTED))("%s", (name) => {
  test.each(["bad key", "no_credit", "rate_limit"])("is passed over for a spare at no cost: %s", async (fault) => {
    use(name, () => ({ fail: fault }));
    expect((await converse(`${name} ${fault}`, true)).content).toBe("From the spare.");
    expect(await gateway.entries({ model: `${name} ${fault}` })).toMatchObject([
      { outcome: "unavailable", cost_usd: 0 },
      { outcome: "ok" },
    ]);
  });

  test("has its rate limit passed on, with the wait and without its words", async () => {
    use(name, () => ({ fail: "rate_limit" }));
    const error = await converse(name, true).catch((thrown) => thrown);
    expect([error.status, error.code, error.headers.get("retry-after")]).toEqual([429, "rate_limit", "25"]);
    expect(error.message).not.toContain("SECRETNAME");
  });

  test("is not taken for a rate limit when its account is empty", async () => {
    use(name, () => ({ fail: "no_credit" }));
    await expect(converse(name, false)).rejects.toMatchObject({
      status: 502,
      message: expect.stringContaining("no credit"),
    });
  });
});

test.each(["openai", "anthropic", "openrouter"])(
  "an error that %s sends after the opening of its stream still lets a spare answer",
  async (name) => {
    use(name, () => ({ fail: "in_stream" }));
    expect((await converse(`${name} in_stream`, true)).content).toBe("From the spare.");
  },
);

test("an error in mid-answer keeps its own code", async () => {
  use("openrouter", () => ({ fail: "after_text" }));
  await expect(converse("openrouter", true)).rejects.toMatchObject({
    code: 429,
    message: expect.stringContaining("rate limit"),
  });
});

test.each(["chain", "chain proxied"])(
  "one conversation goes through every provider in turn, two steps at each (%s)",
  async (model) => {
    const names = Object.keys(PROVIDERS);
    const all = names.map((name, index) =>
      use(name, ({ results }) => {
        if (results.length >= 2 * (index + 1) && index < names.length - 1) return { fail: "no_credit" };
        return results.length < 2 * names.length
          ? { calls: [{ name: "find", args: { id: results.length } }] }
          : "Through.";
      }),
    );

    expect((await converse(model, true)).content).toBe("Through.");

    expect(all.flatMap(({ lost }) => lost)).toEqual([]);
    if (model === "chain") expect(all.flatMap(({ refused }) => refused)).toEqual([]);
  },
);

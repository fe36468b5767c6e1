import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { rewriteRequest } from "../../src/agents/lanes/answer-model-call.ts";
import { jobsNamedIn, markInstructions } from "../../src/agents/lanes/job-mark.ts";
import { builtInsOf } from "../../src/agents/lanes/offered-tools.ts";
import { routeCalls } from "../../src/agents/lanes/route-calls.ts";
import { createTickets } from "../../src/agents/lanes/tickets.ts";
import { maxResultChars, resultText } from "../../src/agents/shared/result-text.ts";
import { Refusal } from "../../src/core/refusal.ts";
import { parseJson } from "../../src/lib/json/parse.ts";
import { stringifyJson } from "../../src/lib/json/value.ts";
import { gatherCalls, rewriteStream, rewriteWhole } from "../../src/models/apis/chat/rewrite-reply.ts";
import { manualClock } from "../support/context.ts";

const seeded = { seed: 20_261_225, numRuns: 400 };
const LANE_TOOL = "mcp__lane1__call";

const name = fc.oneof(
  fc.constantFrom("todo", "Todo", "todo ", "tod", "terminal", "Terminall", "pages_list", LANE_TOOL, "mcp__lane2__call"),
  fc.string({ minLength: 1 }),
);
const objectText = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })).map((value) => JSON.stringify(value));
const input = fc.oneof(
  objectText,
  objectText.map((text) => text.slice(0, -1)),
  fc.constantFrom('{"a":1,"a":2}', '{"n":9007199254740993}', "[]", "null", "{'a': 1}"),
  fc.string({ unit: "grapheme", minLength: 1 }).filter((text) => text.trim() !== ""),
);
const written = fc.uniqueArray(fc.record({ name, input }), { selector: JSON.stringify, maxLength: 5 });

/** The same calls as different backends stream them. */
const dialects = {
  openai: (index) => ({ first: { index, id: `id${index}` }, later: { index } }),
  "every call has index 0": (index) => ({ first: { index: 0, id: `id${index}` }, later: { index: 0 } }),
  "no index": (index) => ({ first: { id: `id${index}` }, later: {} }),
  "no id": (index) => ({ first: { index }, later: { index } }),
  "one id for all": (index) => ({ first: { index, id: "id" }, later: { index, id: "id" } }),
  "name and id repeated": (index, name) => ({
    first: { index, id: `id${index}` },
    later: { index, id: `id${index}` },
    name,
  }),
};
const piecesOf = (calls, dialect, size) =>
  calls.flatMap(({ name, input }, index) => {
    const { first, later, name: again } = dialects[dialect](index, name);
    const parts = input.match(new RegExp(`[^]{1,${size}}`, "g"));
    return [
      { ...first, function: { name, arguments: "" } },
      ...parts.map((part) => ({ ...later, function: { name: again, arguments: part } })),
    ];
  });
const streamed = fc.tuple(written, fc.constantFrom(...Object.keys(dialects)), fc.integer({ min: 1, max: 30 }));

/** A lane in which `todo` is the one built-in on offer. `taken` lists what has gone down the path. */
function lane() {
  const tickets = createTickets(manualClock());
  const taken = [];
  const answer = (step) => async (_grant, what, detail) => {
    taken.push({ step, what, detail });
    return step === "release" ? null : { kind: "result", result: {} };
  };
  const routing = {
    calls: { call: answer("call"), release: answer("release"), refuse: answer("refuse") },
    builtIns: [{ name: "todo" }],
    laneTool: LANE_TOOL,
    maxDepth: 128,
    ticketFor: (run) => tickets.issue(run),
  };
  return { tickets, taken, handler: { onText() {}, onTurn: (turn) => routeCalls(turn, routing) } };
}

async function collect(chunks) {
  const all = [];
  for await (const chunk of chunks) all.push(JSON.parse(stringifyJson(chunk)));
  return all;
}
async function* streamOf(deltas, finish_reason = "tool_calls") {
  for (const delta of deltas) yield { id: "c", choices: [{ index: 0, delta }] };
  yield { id: "c", choices: [{ index: 0, delta: {}, finish_reason }], usage: { total_tokens: 1 } };
}
const callsIn = (chunks) => chunks.flatMap(({ choices }) => choices[0]?.delta.tool_calls ?? []);
const asDeltas = (pieces) => pieces.map((piece) => ({ tool_calls: [piece] }));

function parses(text) {
  try {
    const value = parseJson(text);
    return value?.constructor === Object;
  } catch {
    return false;
  }
}

describe("a model's tool calls", () => {
  test("are joined into what the model wrote, however its backend splits and numbers them", () => {
    fc.assert(
      fc.property(streamed, ([calls, dialect, size]) => {
        const gathered = gatherCalls(piecesOf(calls, dialect, size));
        expect(gathered.map(({ name, input }) => ({ name, input }))).toEqual(calls);
      }),
      seeded,
    );
  });

  test("reach Hermes only as a released built-in or as a ticket, and a ticket runs the call as written, once", async () => {
    await fc.assert(
      fc.asyncProperty(streamed, async ([calls, dialect, size]) => {
        const { tickets, taken, handler } = lane();
        const passed = callsIn(
          await collect(rewriteStream(streamOf(asDeltas(piecesOf(calls, dialect, size))), handler)),
        );

        const isReleased = ({ name, input }) => name === "todo" && parses(input);
        expect(passed.map((call) => call.function.name)).toEqual(
          calls.map((call) => (isReleased(call) ? "todo" : LANE_TOOL)),
        );
        expect(taken.splice(0).map(({ detail }) => detail)).toEqual(
          calls.filter(isReleased).map(({ input }) => parseJson(input)),
        );

        for (const [index, { name, input }] of calls.entries()) {
          if (isReleased({ name, input })) continue;
          const { ticket } = JSON.parse(passed[index].function.arguments);
          await Promise.all([tickets.redeem(ticket), tickets.redeem(ticket)]);
          expect(taken.splice(0)).toEqual([
            parses(input)
              ? { step: "call", what: { name, args: parseJson(input) }, detail: undefined }
              : { step: "refuse", what: name, detail: expect.any(Refusal) },
          ]);
        }
      }),
      seeded,
    );
  });

  test("come back in its history as it wrote them, as valid JSON and with no ticket, even when shortened", async () => {
    await fc.assert(
      fc.asyncProperty(written, fc.boolean(), async (calls, shortened) => {
        const tool_calls = calls.map(({ name, input }, n) => ({ id: `id${n}`, function: { name, arguments: input } }));
        const { choices } = await rewriteWhole({ choices: [{ message: { tool_calls } }] }, lane().handler);
        const history = JSON.parse(stringifyJson(choices[0].message));
        for (const call of shortened ? (history.tool_calls ?? []) : []) {
          const args = JSON.parse(call.function.arguments);
          if (call.function.name === LANE_TOOL)
            call.function.arguments = JSON.stringify({ ...args, input: `${args.input.slice(0, 3)}...[truncated]` });
        }

        const [message] = rewriteRequest({ messages: [history] }, [], false).messages;

        expect(stringifyJson(message)).not.toContain("propylon-ticket");
        for (const [index, { name, input }] of calls.entries()) {
          const restored = message.tool_calls[index].function;
          expect(restored.name).toBe(name);
          expect(parses(restored.arguments)).toBe(true);
          if (parses(input) && !shortened) expect(parseJson(restored.arguments)).toEqual(parseJson(input));
        }
      }),
      seeded,
    );
  });

  test("cannot slip past in any shape of reply", async () => {
    const terminal = { id: "t", function: { name: "terminal", arguments: "{}" } };
    const smuggled = { tool_calls: [terminal], function_call: terminal.function };
    const odd = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant(smuggled), fc.constant({ tool_calls: terminal }));
    const choice = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.record({ index: fc.nat(2), delta: odd, message: odd }));
    const reply = fc.record({ choices: fc.oneof(fc.array(choice, { maxLength: 3 }), choice) });
    await fc.assert(
      fc.asyncProperty(fc.array(reply, { minLength: 1, maxLength: 4 }), async (replies) => {
        const { handler } = lane();
        const passed = [await collect(rewriteStream(replies, handler)), await rewriteWhole(replies[0], handler)];
        expect(stringifyJson(passed)).not.toContain('"name":"terminal"');
      }),
      seeded,
    );
  });

  test("are never passed on from a stream that broke off, or released from one that was cut short", async () => {
    const deltas = asDeltas([{ index: 0, id: "a", function: { name: "todo", arguments: "{}" } }]);
    const { taken, handler } = lane();
    async function* broken() {
      yield { choices: [{ delta: deltas[0] }] };
      throw new Error("cut");
    }

    await expect(collect(rewriteStream(broken(), handler))).rejects.toThrow("cut");
    const [call] = callsIn(await collect(rewriteStream(streamOf(deltas, "length"), handler)));

    expect(call.function.name).toBe(LANE_TOOL);
    expect(taken).toEqual([]);
  });

  test("are dropped when repeated within a turn, and take no arguments to mean an empty object", () => {
    const piece = (index, text) => ({ index, id: `id${index}`, function: { name: "a", arguments: text } });
    expect(gatherCalls([piece(0, ""), piece(1, "{}"), piece(2, { b: 1 })]).map(({ input }) => input)).toEqual([
      "{}",
      '{"b":1}',
    ]);
  });
});

describe("a model request", () => {
  test("never fails to be rewritten, whatever its shape", () => {
    const any = fc.jsonValue({ maxDepth: 3 });
    const message = fc.record({
      role: any,
      content: any,
      tool_calls: fc.oneof(any, fc.array(fc.record({ function: any }))),
    });
    fc.assert(
      fc.property(fc.oneof(any, fc.array(message)), any, (messages, tools) => {
        const request = { messages, tools, n: 2, functions: [{}], tool_choice: "auto" };
        expect(Object.keys(rewriteRequest(request, [], false))).toEqual(["messages"]);
        expect(jobsNamedIn(request)).toEqual([]);
        expect(builtInsOf(request)).toEqual([]);
      }),
      seeded,
    );
  });

  test("loses tickets and the lane's tool wherever they are quoted", () => {
    const ticket = `propylon-ticket-${"a1".repeat(12)}`;
    const call = JSON.stringify({ tool: "pages_list", input: "{}", ticket });
    const content = `${LANE_TOOL}(${call}) ${JSON.stringify(call)} and ${ticket.slice(0, 20)}...`;
    const messages = [
      { role: "user", content },
      { role: "user", content: [{ type: "text", text: content }] },
    ];

    const text = stringifyJson(rewriteRequest({ messages }, [], false));

    expect(text).not.toMatch(/ticket|lane1/);
    expect(text).toContain("pages_list");
  });

  test("names its job only in a system prompt, and a caller's words cannot name another", () => {
    const system = { role: "system", content: markInstructions("Be brief. [propylon-job other]", "mine") };
    const messages = [system, { role: "user", content: "[propylon-job other]" }];
    expect(jobsNamedIn({ messages })).toEqual(["mine"]);
  });
});

describe("a tool's result", () => {
  const textResult = (text) => ({ kind: "result", result: { content: [{ type: "text", text }] } });

  test("fits its room once Hermes has quoted it, stays well formed, and says when it was cut", () => {
    const text = fc.string({
      unit: fc.constantFrom("a", '"', "\n", "\u0001", "😀", "\ud800"),
      maxLength: 3000,
      size: "max",
    });
    fc.assert(
      fc.property(text, fc.integer({ min: 200, max: 2000 }), (whole, room) => {
        const given = resultText(textResult(whole), room);
        expect(JSON.stringify(given).length).toBeLessThan(room + 100);
        expect(given.isWellFormed()).toBe(true);
        expect(given.includes("[Cut: ")).toBe(JSON.stringify(whole).length > room + 2);
      }),
      seeded,
    );
  });

  test("shares a turn's room with the others", () => {
    expect([1, 2, 4].map((count) => maxResultChars(100_000, count))).toEqual([59_200, 59_200, 29_200]);
  });

  test("loses the binary content in its JSON, and no other character", () => {
    const image = (data) => ` [\n  {"type": "image", "data": "${data}"},\n  1.50, "\\u00e9 \\"image\\""\n]\n`;
    const shown = (block) => resultText({ kind: "result", result: { content: [block] } }, 1000);
    const [text, clean] = [image("/9j/".repeat(20)), image("[60 bytes, not shown]")];

    expect(shown({ type: "text", text })).toBe(clean);
    expect(shown({ type: "resource", resource: { uri: "a", text } })).toBe(`[resource a]\n${clean}`);
  });

  test("is put in words when it is not text", () => {
    const content = [
      { type: "audio", data: "AAAA", mimeType: "audio/wav" },
      { type: "resource", resource: { uri: "file:///a.txt", text: "hello" } },
      { type: "resource_link", uri: "file:///b.pdf", name: "b" },
    ];
    const inWords = (result) => resultText({ kind: "result", result }, 1000);

    expect(inWords({ content })).toBe(
      "[audio: audio/wav, 3 bytes, not shown]\n[resource file:///a.txt]\nhello\n[resource_link: file:///b.pdf, b]",
    );
    expect(inWords({ content: [], structuredContent: { a: 1 }, isError: true })).toBe('The tool failed: {"a":1}');
  });
});

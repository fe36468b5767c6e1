import fc from "fast-check";
import { expect, test } from "vitest";
import { readChunks } from "../../src/models/apis/chat/read.ts";
import { Transcript } from "../../src/models/apis/transcript.ts";
import { BadAnswer } from "../../src/models/read-answer.ts";
import { manualClock } from "../support/context.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { callerGrant, delta, drain, events, jobGrant, openModels, rawBackend } from "./harness.ts";

const STREAM = { stream: true };
const only = (backend) => ({ models: { default: { backends: [backend] } } });

function* endless(piece) {
  for (;;) yield piece;
}

test("usage is always asked for, and handed only to a client that asked too", async () => {
  const model = await startScriptedModel();
  const { ask, called } = await openModels(only(model.backend()));
  const plain = await drain(await ask(callerGrant(), { ...STREAM, stream_options: { include_usage: false } }));
  const asked = await drain(await ask(callerGrant(), { ...STREAM, stream_options: { include_usage: true } }));
  expect(plain.chunks.some(({ usage }) => usage)).toBe(false);
  expect(asked.chunks.at(-1).usage).toMatchObject({ prompt_tokens: 100, completion_tokens: 10 });
  expect(await called()).toMatchObject(Array(2).fill({ outcome: "ok", cost_usd: 0.0002, estimated: false }));
});

test.each(["x", "a much longer piece of text ".repeat(5)])(
  "a backend that streams for ever is cut at what was reserved",
  async (piece) => {
    const model = await startScriptedModel(() => ({ text: endless(piece) }));
    const { ask, called } = await openModels(only(model.backend()));
    const { finish, chunks } = await drain(await ask(jobGrant({ usd: 0.002 }), STREAM));
    const [entry] = await called();
    expect(finish).toBe("length");
    expect(chunks.length).toBeLessThanOrEqual(model.requests[0].body.max_tokens + 2);
    expect(entry).toMatchObject({ outcome: "cut", estimated: true, output_tokens: model.requests[0].body.max_tokens });
    expect(entry.cost_usd).toBeLessThanOrEqual(0.002);
    await expect.poll(() => model.requests[0].closed.aborted).toBe(true);
  },
);

test("a finish_reason does not let a backend stream on past its limit", async () => {
  const backend = await rawBackend((response) => response.write(events(delta({ content: "x" }, "stop")).repeat(500)));
  const { ask, called } = await openModels(only(backend));
  expect((await drain(await ask(jobGrant(), { ...STREAM, max_tokens: 5 }))).text).toBe("xxxxxx");
  expect(await called()).toMatchObject([{ outcome: "cut", output_tokens: 5 }]);
});

test("what a backend reports past its limit is charged in full, and stops the job", async () => {
  const model = await startScriptedModel(() => ({
    text: "x",
    usage: { input: 1000, output: 8900 },
    ignoresLimit: true,
  }));
  const { ask, called } = await openModels(only(model.backend()));
  const grant = jobGrant({ usd: 0.01 });
  await ask(grant);
  expect(await called()).toMatchObject([{ cost_usd: 0.09 }]);
  expect((await ask(grant)).reason).toBe("cost_limit");
});

test.each([
  [
    "leaves early",
    async (reply) => {
      for await (const _chunk of reply.chunks) break;
    },
  ],
  [
    "is stopped while it waits",
    async (reply, stop) => {
      const reading = drain(reply);
      setImmediate(() => stop.abort());
      await expect(reading).rejects.toThrow();
    },
  ],
  ["is stopped before it starts", (_reply, stop) => stop.abort()],
  ["stalls", (_reply, _stop, clock) => clock.advance(900_000)],
])("when the reader %s, the connection closes and the call is settled", async (_name, act) => {
  const clock = manualClock();
  const model = await startScriptedModel(() => ({ text: "Begun", end: "hang" }));
  const { ask, called, reservations, models } = await openModels(only(model.backend()), { clock });
  const stop = new AbortController();
  await act(await ask(jobGrant({ signal: stop.signal }), STREAM), stop, clock);
  await expect.poll(called).toMatchObject([{ outcome: "cancelled", estimated: true }]);
  await expect.poll(() => model.requests[0].closed.aborted).toBe(true);
  expect(await reservations()).toEqual([]);
  expect(models.health()[0].state).toBe("up");
});

test("one stream after another uses the same connections", async () => {
  const model = await startScriptedModel();
  let connections = 0;
  model.server.on("connection", () => connections++);
  const { ask } = await openModels(only(model.backend()));
  for (let call = 0; call < 10; call++) await drain(await ask(callerGrant(), STREAM));
  expect(connections).toBeLessThan(4);
});

test("a backend that answers all at once still gives a stream", async () => {
  const call = { id: "c", type: "function", function: { name: "look", arguments: "{}" } };
  const choices = [{ index: 0, message: { content: "Whole.", tool_calls: [call] }, finish_reason: "tool_calls" }];
  const body = JSON.stringify({ choices, usage: { prompt_tokens: 1, completion_tokens: 1 } });
  const backend = await rawBackend((response) => response.setHeader("content-type", "application/json").end(body));
  const { ask, called } = await openModels(only(backend));
  const { text, chunks } = await drain(await ask(jobGrant(), STREAM));
  expect([text, chunks[0].choices[0].delta.tool_calls]).toEqual(["Whole.", [{ index: 0, ...call }]]);
  expect(await called()).toMatchObject([{ cost_usd: 0.000011, estimated: false }]);
});

test.each([
  ["ends with no finish", events(delta({ content: "a" }))],
  ["reports an error", `${events(delta({ content: "a" }), { error: { message: "lost" } })}data: [DONE]\n\n`],
  ["turns to garbage", `${events(delta({ content: "a" }))}data: {"choi\n\n`],
  ["has one endless event", `${events(delta({ content: "a" }))}data: ${"x".repeat(20_000)}`],
])("a stream that %s is not passed off as complete", async (_name, bytes) => {
  const backend = await rawBackend((response) => response.end(bytes));
  const { ask, called } = await openModels({ ...only(backend), limits: { model_request_bytes: 10_000 } });
  await expect(drain(await ask(jobGrant(), STREAM))).rejects.toThrow("broke off");
  expect(await called()).toMatchObject([{ outcome: "cut", estimated: true }]);
});

const READING = {
  maxBytes: 1 << 20,
  secrets: { byStart: new Map(), beginnings: new Set(), longest: 64 },
  redact: (text) => text,
};

async function readInParts(bytes, cuts) {
  const ends = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((one, other) => one - other), bytes.length];
  const chunks = [];
  const parts = ends.slice(1).map((end, index) => bytes.subarray(ends[index], end));
  for await (const chunk of readChunks(parts, READING)) chunks.push(chunk);
  return chunks;
}

test("a stream reads the same however its bytes are divided and its lines are ended", async () => {
  const style = fc.record({
    eol: fc.constantFrom("\n", "\r\n", "\r"),
    bom: fc.constantFrom("", "\ufeff"),
    space: fc.constantFrom("", " "),
    noise: fc.constantFrom("", ": keep-alive", "id: 7", "event: message"),
    done: fc.boolean(),
  });
  const texts = fc.array(fc.string({ unit: "grapheme" }), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(texts, style, fc.array(fc.nat()), async (pieces, { eol, bom, space, noise, done }, cuts) => {
      const chunks = pieces.map((content) => delta({ content }));
      const data = [...chunks.map((chunk) => JSON.stringify(chunk)), ...(done ? ["[DONE]"] : [])];
      const text = bom + data.map((line) => `data:${space}${line}`).join(`${eol}${eol}${noise}${eol}`);
      expect(await readInParts(Buffer.from(text), cuts)).toEqual(chunks);
    }),
    { seed: 2, numRuns: 300 },
  );
});

test("whatever a backend sends is either counted in whole tokens or called a bad answer", async () => {
  const keys = [
    "delta",
    "message",
    "content",
    "tool_calls",
    "function",
    "arguments",
    "index",
    "prompt_tokens",
    "completion_tokens",
    "total_tokens",
  ];
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 5 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...keys), tie("value"), { maxKeys: 4 }),
    ),
  }));
  const event = fc.oneof(
    fc.record({ choices: value, usage: value }).map(events),
    fc.string({ unit: "binary" }).map((text) => `data: ${text}\n\n`),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(event, { maxLength: 3 }), fc.array(fc.nat()), async (sent, cuts) => {
      const chunks = await readInParts(Buffer.from(sent.join("")), cuts).catch((error) => {
        expect(error).toBeInstanceOf(BadAnswer);
        return [];
      });
      const transcript = new Transcript();
      for (const chunk of chunks) transcript.add(chunk);
      for (const count of [transcript.likelyOutput, ...Object.values(transcript.reported ?? {})])
        expect(Number.isSafeInteger(count) && count >= 0).toBe(true);
    }),
    { seed: 2, numRuns: 500 },
  );
});

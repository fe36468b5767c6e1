import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { csvLine } from "../../src/audit/csv.ts";
import { findEntries, scanEntries, valuesOf } from "../../src/audit/find-entries.ts";
import { firstAt } from "../../src/audit/times.ts";
import { manualClock, testContext } from "../support/context.ts";

const SIZE = 12_000;
const clock = manualClock(0);
let context;
let all;

beforeAll(async () => {
  context = await testContext({}, { clock });
  for (let first = 0; first < SIZE; first += 1000, clock.advance(1000)) {
    await context.log.commit(async (tx) => {
      // Even entries are of one caller and odd ones of one tool, so two common values almost never meet.
      for (let seq = first; seq < first + 1000; seq++) {
        const [caller, tool] = [seq % 2 ? "odd" : "even", seq % 2 || seq === 2 ? "odd_tool" : "even_tool"];
        tx.record({ event: seq % 7 ? "tool.called" : "tool.refused", caller, tool, actor: `a${seq % 1000}` });
      }
    });
  }
  all = await context.entries();
});

test("paging finds exactly what a plain filter finds, in either order", async () => {
  const wanted = fc.record(
    {
      caller: fc.constantFrom("odd", "even", "nobody"),
      tool: fc.constantFrom("odd_tool", "even_tool"),
      event: fc.constantFrom("tool.called", "tool.refused", ["tool.refused", "tool.called"]),
      actor: fc.constantFrom("a2", "a7", ["a7", "a2", "nobody"]),
    },
    { requiredKeys: [] },
  );
  const paging = fc.asyncProperty(wanted, fc.nat(9000), fc.nat(5000), async (fields, start, short) => {
    const search = { ...fields, start, end: SIZE - short };
    const [newestFirst, oldestFirst] = [[], []];
    for (let rest = search; rest; ) {
      const page = await findEntries(context.store.read, rest, "desc", 700);
      newestFirst.push(...page.rows.map(({ seq }) => seq));
      rest = page.rest;
    }
    for await (const rows of scanEntries(context.store.read, search)) oldestFirst.push(...rows.map(({ seq }) => seq));

    const matches = (entry) => Object.entries(fields).every(([field, value]) => [value].flat().includes(entry[field]));
    const expected = all.slice(start, search.end).flatMap((entry) => (matches(entry) ? entry.seq : []));
    expect([oldestFirst.join(), newestFirst.reverse().join()]).toEqual([expected.join(), expected.join()]);
  });
  await fc.assert(paging, { seed: 6, numRuns: 25, examples: [[{ caller: "even", tool: "odd_tool" }, 0, 0]] });
});

test("one page never searches the whole log, and says where to go on", async () => {
  const { store, log } = await testContext({}, { clock });
  const size = 18 * 4096 + 2;
  // Each filter is met all along the log, and both at once only at its two ends.
  await log.commit(async (tx) => {
    for (let seq = 0; seq < size; seq++)
      tx.record({
        event: "tool.called",
        caller: seq % 2 || seq === 0 ? "a" : "b",
        tool: seq % (size - 1) ? `${seq % 2}` : "0",
      });
  });
  const search = { caller: "a", tool: "0", start: 0, end: size };
  for (const [order, ends] of Object.entries({ asc: [0, size - 1], desc: [size - 1, 0] })) {
    const first = await findEntries(store.read, search, order, 100);
    const second = await findEntries(store.read, first.rest, order, 100);
    expect([first, second]).toMatchObject([
      { rows: [{ seq: ends[0] }] },
      { rows: [{ seq: ends[1] }], rest: undefined },
    ]);
  }
});

test("a time is turned into a place in the log", async () => {
  const places = await Promise.all(
    [-1, 0, 1, 3000, 3001, 1e9].map((time) => firstAt(context.store.read, { start: 0, end: SIZE }, time)),
  );
  expect(places).toEqual([0, 0, 1000, 3000, 4000, SIZE]);
});

test("a field's values are listed up to a limit", async () => {
  expect(await valuesOf(context.store.read, "caller", 10)).toEqual(["even", "odd"]);
  expect(await valuesOf(context.store.read, "actor", 3)).toEqual(["a0", "a1", "a10"]);
});

test("a value is listed whether only old entries have it, or only the newest", async () => {
  const { store, log } = await testContext({}, { clock });
  await log.commit(async (tx) => {
    for (let seq = 0; seq <= 4096; seq++) tx.record({ event: "tool.called", caller: { 0: "old", 4096: "new" }[seq] });
  });
  expect(await valuesOf(store.read, "caller", 10)).toEqual(["new", "old"]);
});

test.each([
  ["=1+1", `"'=1+1"`],
  ["  @SUM(A1)", `"'  @SUM(A1)"`],
  ["-2+3", `"'-2+3"`],
  ["a;=1+1", `"a;'=1+1"`],
  ['say "hi", <b>now</b>', '"say ""hi"", <b>now</b>"'],
  ["\t=1\r\n=2\u202e", '"\\u0009=1\\u000d\\u000a=2\\u202e"'],
])("in a spreadsheet, %j stays text in its own cell", (tool, cell) => {
  const line = csvLine({ seq: 1, time: "t", event: "e", tool, cost_usd: 0.5, steps: 3 });
  expect(line).toBe(`1,"t","e",,,,,,${cell},,,0.5,"{""steps"":3}"\r\n`);
});

test("the cost column counts a job's calls, and not their total again", () => {
  expect(csvLine({ seq: 1, time: "t", event: "job.ended", cost_usd: 0.5 })).toBe(
    `1,"t","job.ended",,,,,,,,,,"{""job_total_usd"":0.5}"\r\n`,
  );
});

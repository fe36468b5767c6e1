import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { callsInText, isBrokenCall } from "../../src/agents/shared/calls-in-text.ts";
import { mendArguments } from "../../src/agents/shared/mend-arguments.ts";
import { findRepeats } from "../../src/agents/shared/repeats.ts";
import { resultText } from "../../src/agents/shared/result-text.ts";
import { mendTool } from "../../src/models/apis/chat/schemas.ts";

const of = (a) => ({
  type: "object",
  properties: { a },
  $defs: { Row: { type: "object", properties: { n: { type: "integer" } } } },
});
const STRINGS = { type: "array", items: { type: "string" } };

describe("a call's arguments", () => {
  test.each([
    ['{"a":"9007199254740993"}', { type: "integer" }, '{"a":9007199254740993}'],
    ['{"a":" False "}', { type: "boolean" }, '{"a":false}'],
    ['{"a":"null"}', { anyOf: [{ type: "integer" }, { type: "null" }] }, '{"a":null}'],
    ['{"a":"2"}', { enum: [1, 2] }, '{"a":2}'],
    ['{"a":10115}', { type: "string" }, '{"a":"10115"}'],
    ['{"a":["{\\"n\\":\\"1\\"}"]}', { type: "array", items: { $ref: "#/$defs/Row" } }, '{"a":[{"n":1}]}'],
    ['{"a":"x"}', STRINGS, '{"a":["x"]}'],
    ['{"a":null}', STRINGS, "{}"],
    ['"{\\"a\\":[\\"x,]\\"]}"', STRINGS, '{"a":["x,]"]}'],
    ['{"a":["x,]\t",],}}', STRINGS, '{"a":["x,]\\t"]}'],
    ["None", STRINGS, "{}"],
  ])("%s is mended for %j", (input, schema, mended) => {
    expect(mendArguments(input, of(schema))).toBe(mended);
  });

  test.each([
    ['{"a": "3"}', { type: ["string", "integer"] }],
    ['{"a": "[1]"}', {}],
    ['{"a": "007"}', { type: "integer" }],
    ['{"a": "yes"}', { type: "boolean" }],
    ['{"a": "None"}', STRINGS],
    ['{"a": ""}', STRINGS],
    ['{"a": "[x"}', STRINGS],
    ['{"a": ["x"', STRINGS],
    ['{"a": "x", "a": "y"}', STRINGS],
  ])("%s is left as it is for %j", (input, schema) => {
    expect(mendArguments(input, of(schema))).toBe(input);
  });

  test("that were cut off anywhere are never made whole", () => {
    const args = fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 }), { minKeys: 1 }).map(JSON.stringify);
    fc.assert(
      fc.property(args, fc.nat(), (text, at) => {
        const cut = text.slice(0, at % text.length);
        expect(mendArguments(cut, of(STRINGS))).toBe(cut);
      }),
      { seed: 16, numRuns: 500 },
    );
  });
});

describe("an answer", () => {
  const CALL = '{"name": "w", "arguments": {"a": 1}}';

  test.each([
    CALL,
    `[${CALL}]`,
    `\`\`\`json\n${CALL}\n\`\`\``,
    `<think>Hm.</think>\n<tool_call>\n${CALL}\n</tool_call><tool_call>${CALL}</tool_call>`,
    '<|python_tag|>{"name": "w", "parameters": {"a": 1}}',
    '{"type": "function", "function": {"name": "w", "arguments": "{\\"a\\":1}"}}',
  ])("%j is one call", (text) => {
    expect(callsInText(text, ["w"])).toEqual([{ id: "", name: "w", input: '{"a":1}' }]);
  });

  test.each([
    `Sure, here is how:\n\n${CALL}\n\nThere are 15.`,
    '```json\n[{"name": "w", "arguments": {},}]\n```',
    '{"name": "functions.w", "arguments": {}}',
    '{"tool": "w", "arguments": {}}',
    '{"name": "w"}',
    "[w(a=1)]",
    "I will look.\n<tool_call><function=w></function></tool_call>",
  ])("%j was meant as a call, and is not run", (text) => {
    expect([callsInText(text, ["w"]), isBrokenCall(text, ["w"])]).toEqual([[], true]);
  });

  test.each([
    `I sent ${CALL}.`,
    `Call it so:\n\`\`\`json\n${CALL}\n\`\`\``,
    '{"name": "Ada", "arguments": []}',
    '{"name": "w", "age": 3}',
    "[1, 2]",
  ])("%j is an answer", (text) => {
    expect([callsInText(text, ["w"]), isBrokenCall(text, ["w"])]).toEqual([[], false]);
  });
});

describe("repeats", () => {
  const historyOf = (name, results) =>
    results.map((result, index) => ({ id: `${index}`, name, input: "{}", result, turn: 1 }));
  const notesOn = (name, results) => [
    ...findRepeats(historyOf(name, results), (tool) => tool === "write").notes.values(),
  ];

  test("a command that fails in a new way each time is a poll", () => {
    const results = [1, 2, 3, 4, 5].map((n) => `{"output": "${n} checks pending", "exit_code": 8}`);
    expect(notesOn("terminal", results)).toEqual([]);
  });

  test("a write that works at the third try is not said to have happened three times", () => {
    expect(
      notesOn("write", [
        '{"result": "The tool failed: no"}',
        '{"result": "The tool failed: no"}',
        '{"result": "Sent"}',
      ]),
    ).toEqual([]);
  });

  test("a result that only speaks of an error is none", () => {
    expect(
      notesOn(
        "read",
        Array(5).fill(JSON.stringify({ result: '{"error": "none", "exit_code": 1}' }).replace(":", ": ")),
      ),
    ).toEqual([]);
  });
});

test.each([
  [{ rows: [1] }, '{ "rows": [1] }', false],
  [{ result: "Done." }, "Done.", false],
  [{ result: [1] }, "[1]", false],
  [{ rows: [{ id: 1 }] }, "Found 1 row.", true],
])("structured content %j beside the text %j is added: %s", (structuredContent, text, isAdded) => {
  const result = { content: [{ type: "text", text }], structuredContent };
  expect(resultText({ kind: "result", result }, 1000)).toBe(
    isAdded ? `${text}\n${JSON.stringify(structuredContent)}` : text,
  );
});

test("a pattern that is mended for a grammar matches just what it did", () => {
  const piece = fc.constantFrom(
    "\\d",
    "\\w",
    "[\\d.]",
    "[\\w-]",
    "[\\w-.]",
    "[.-\\d]",
    "[^\\w]",
    "a",
    "\\.",
    "\\\\d",
    "x+",
    "(a|\\d)",
  );
  fc.assert(
    fc.property(
      fc.array(piece, { maxLength: 3 }),
      fc.string({ unit: fc.constantFrom(..."a1_.-/\\dx"), maxLength: 3 }),
      (pieces, text) => {
        const pattern = `^${pieces.join("")}$`;
        const mended = mendTool({ function: { parameters: of({ pattern }) } }, "mend").function.parameters.properties.a;
        if (mended.pattern) expect(new RegExp(mended.pattern).test(text)).toBe(new RegExp(pattern).test(text));
        else expect(mended.description).toContain(pattern);
      },
    ),
    { seed: 16, numRuns: 2000 },
  );
});

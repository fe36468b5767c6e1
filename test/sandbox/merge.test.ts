import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeFile } from "../../src/sandbox/home/merge.ts";

const SEPARATOR = "\n§\n";
const file = (text) => (text === undefined ? undefined : { content: Buffer.from(text), executable: false });
const merged = (texts, separator = "\n") => mergeFile(texts.map(file), separator)?.content.toString();

test("of two edits to a memory, every addition is kept once, every removal holds, and nothing else changes", () => {
  const edit = (name) => fc.tuple(fc.subarray([0, 1, 2, 3, 4]), fc.subarray([0, 1, 2, 3, 4, 5]), fc.constant(name));
  fc.assert(
    fc.property(edit("theirs"), edit("mine"), (...edits) => {
      const base = [0, 1, 2, 3, 4].map((at) => `old ${at}\nin two lines`);
      const [theirs, mine] = edits.map(([kept, added, name]) =>
        [0, 1, 2, 3, 4, 5].flatMap((at) => [
          ...(added.includes(at) ? [`${name} ${at}`] : []),
          ...(kept.includes(at) ? [base[at]] : []),
        ]),
      );
      const expected = [...new Set([...theirs, ...mine])].filter(
        (one) => !base.includes(one) || (theirs.includes(one) && mine.includes(one)),
      );

      const result = merged(
        [base, theirs, mine].map((entries) => entries.join(SEPARATOR)),
        SEPARATOR,
      );

      expect(result.split(SEPARATOR).filter(Boolean).sort()).toEqual(expected.sort());
    }),
    { seed: 15 },
  );
});

test.each([
  ["edits to different lines are both made", ["a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n"], "A\nb\nC\n"],
  ["edits to one line are both kept", ["a\nb\n", "a\nx\n", "a\ny\n"], "a\nx\ny\n"],
  ["the same edit is made once", ["a\n", "a\nb\nc\n", "a\nb\n"], "a\nb\nc\n"],
  [
    "a line that my edit repeats is not taken for theirs",
    ["a\n", "a\n```\nx\n```\n", "a\n```\ny\n```\n"],
    "a\n```\nx\n```\n```\ny\n```\n",
  ],
  ["my edit wins over their removal", ["a\n", undefined, "b\n"], "b\n"],
  ["their edit wins over my removal", ["a\n", "b\n", undefined], "b\n"],
  ["a removal holds when nobody has edited", ["a\n", "a\n", undefined], undefined],
])("%s", (_, texts, expected) => {
  expect(merged(texts)).toBe(expected);
});

import canonicalize from "canonicalize";
import fc from "fast-check";
import { expect, test } from "vitest";
import { digestJson, sortedJson } from "../../src/lib/json/digest.ts";
import { parseJson } from "../../src/lib/json/parse.ts";
import { stringifyJson, withDoubles } from "../../src/lib/json/value.ts";

const seeded = { seed: 20261225, numRuns: 500 };

test("every digit of a number survives", () => {
  const text =
    '{"id":9007199254740993,"price":1.10,"far":1e400,"zero":-0,"list":[0.1000000000000000055,2],"text":"1.10"}';
  expect(stringifyJson(parseJson(text))).toBe(text);
});

test.each(['{"a":1,"a":2}', '{"a":1,"\\u0061":2}', '[{"b":{"a":[],"c":{},"a":0}}]'])(
  "a duplicate key is refused in %s",
  (text) => {
    expect(() => parseJson(text)).toThrow('The key "a" appears twice');
  },
);

test("digits survive under any key, and a string that looks like a number stays a string", () => {
  const text = '{"2":1.0,"__proto__":{"a":[1.0,"1.0",{"b":2.50}]},"":-0.0}';
  expect(stringifyJson(parseJson(text))).toBe(text);
  expect(stringifyJson(parseJson("1.0"))).toBe("1.0");
});

test("a number is kept as it was spelled, wherever it stands and however the text is spaced", () => {
  const spelling = fc.stringMatching(/^-?(0|[1-9]\d{0,22})(\.0{0,8}\d{1,18})?([eE][-+]?\d{1,3})?$/);
  const { text } = fc.letrec((tie) => ({
    text: fc.oneof(
      { maxDepth: 3 },
      spelling,
      fc.string().map((one) => JSON.stringify(one)),
      fc.array(tie("text"), { maxLength: 4 }).map((items) => `[${items}]`),
      fc.dictionary(fc.string(), tie("text"), { maxKeys: 4 }).map((members) => {
        return `{${Object.entries(members).map(([key, item]) => `${JSON.stringify(key)}:${item}`)}}`;
      }),
    ),
  }));
  fc.assert(
    fc.property(text, (compact) => {
      const spaced = stringifyJson(parseJson(compact), 2);
      expect(stringifyJson(parseJson(spaced))).toBe(compact);
    }),
    seeded,
  );
});

test("beside an exact number, any value is written as the engine writes it", () => {
  const value = fc.anything({ withDate: true, stringUnit: "binary" });
  fc.assert(
    fc.property(value, fc.constantFrom(0, 2), (other, indent) => {
      const expected = JSON.stringify([7, other], undefined, indent).replace("7", "7.0");
      expect(stringifyJson([parseJson("7.0"), other], indent)).toBe(expected);
    }),
    seeded,
  );
});

test("nesting is refused just past the limit, and the limit is named", () => {
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  expect(() => parseJson(nested(128), 128)).not.toThrow();
  expect(() => parseJson(nested(129), 128)).toThrow("limits.json_depth");
});

test("any JSON reads as the engine reads it", () => {
  fc.assert(
    fc.property(fc.json({ stringUnit: "binary" }), (text) => {
      expect(withDoubles(parseJson(text))).toEqual(JSON.parse(text));
    }),
    seeded,
  );
});

test("damaged JSON is refused whenever the engine refuses it, and only with our own error", () => {
  const piece = fc.constantFrom(...'{}[]",:\\-.e01 '.split(""), "");
  fc.assert(
    fc.property(fc.json(), fc.nat(), piece, (valid, at, inserted) => {
      const text = valid.slice(0, at % valid.length) + inserted + valid.slice((at % valid.length) + 1);
      let expected;
      try {
        expected = JSON.parse(text);
      } catch {
        expect(() => parseJson(text)).toThrow(expect.objectContaining({ code: "invalid" }));
        return;
      }
      try {
        expect(withDoubles(parseJson(text))).toEqual(expected);
      } catch (error) {
        expect(error.reason).toBe("duplicate_key");
      }
    }),
    seeded,
  );
});

test("a digest ignores the order of keys, and nothing else", () => {
  const digest = (text) => digestJson(parseJson(text));
  expect(digest('{"a":1,"b":[2]}')).toBe(digest('{"b":[2],"a":1}'));
  expect(digest('{"a":9007199254740993}')).not.toBe(digest('{"a":9007199254740992}'));
  expect(digest('{"a":"\\ud800"}')).not.toBe(digest('{"a":"\\ud801"}'));
});

test("without exact numbers, sorted JSON is RFC 8785 as another implementation writes it", () => {
  const values = fc.jsonValue({ stringUnit: "grapheme" });
  fc.assert(
    fc.property(values, (value) => void expect(sortedJson(value)).toBe(canonicalize(value))),
    seeded,
  );
});

import { expect, test } from "vitest";
import { escapeInvisible, escapeLine } from "../../src/lib/text/escape.ts";

const tags = (text) => [...text].map((letter) => String.fromCodePoint(0xe0000 + letter.charCodeAt(0))).join("");
const SCOTLAND = `🏴${tags("gbsct\x7f")}`;

test.each([
  "⚠\ufe0f",
  "❤\ufe0f",
  "1\ufe0f\u20e3",
  "👩\u200d💻",
  "👩🏽\u200d💻",
  "🏳\ufe0f\u200d🌈",
  "👨\u200d👩\u200d👧",
  SCOTLAND,
])("the emoji %s is shown as it is", (emoji) => {
  for (const show of [escapeInvisible, escapeLine]) expect(show(`a${emoji}${emoji}b`)).toBe(`a${emoji}${emoji}b`);
});

test.each([
  ["a second selector", "⚠\ufe0f\ufe0f", "⚠\ufe0f\\ufe0f"],
  ["other selectors", "⚠\ufe0f\ufe01\u{e0100}", "⚠\ufe0f\\ufe01\\udb40\\udd00"],
  ["a selector that changes no picture", "😀\ufe0f", "😀\\ufe0f"],
  ["a selector on a letter or a digit", "a\ufe0f1\ufe0f", "a\\ufe0f1\\ufe0f"],
  ["a joiner that joins nothing", "😀\u200d😀 pay\u200dpal", "😀\\u200d😀 pay\\u200dpal"],
  ["a joiner after an emoji", "👩\u200d💻\u200d", "👩\u200d💻\\u200d"],
  ["tags that make no flag", `🏴${tags("go\x7f")}`, "🏴\\udb40\\udc67\\udb40\\udc6f\\udb40\\udc7f"],
  ["a direction mark, a control or half a pair", "⚠\ufe0f\u202e\x1b\ud83d", "⚠\ufe0f\\u202e\\u001b\\ud83d"],
])("%s is spelt out", (_, text, shown) => {
  for (const show of [escapeInvisible, escapeLine]) expect(show(text)).toBe(shown);
});

test("a line break beside an emoji is kept in a text, and spelt out in a line", () => {
  expect(escapeInvisible("⚠\ufe0f\n")).toBe("⚠\ufe0f\n");
  expect(escapeLine("⚠\ufe0f\n")).toBe("⚠\ufe0f\\u000a");
});

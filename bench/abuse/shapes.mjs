// JSON objects of about `size` bytes, as text. Each leans on another part of a parser.

const repeated = (size, piece) =>
  Array.from({ length: Math.ceil(size / (piece(0).length + 1)) }, (_, number) => piece(number)).join(",");
const padded = (number) => String(number).padStart(7, "0");
const NEST = `${'{"a":'.repeat(100)}1${"}".repeat(100)}`;

export const SHAPES = {
  "one string": (size) => `{"text":"${"a".repeat(size)}"}`,
  "one string of escapes": (size) => `{"text":"${'\\"\\u00e9\\n'.repeat(size / 10)}"}`,
  "many keys": (size) => `{${repeated(size, (number) => `"key${padded(number)}":1`)}}`,
  "many long numbers": (size) => `{"list":[${repeated(size, (number) => `1234567890123456789${padded(number)}`)}]}`,
  "many short decimals": (size) => `{"list":[${repeated(size, () => "1.0")}]}`,
  "many items that must differ": (size) => `{"set":[${repeated(size, (number) => `["${padded(number)}"]`)}]}`,
  "many empty objects": (size) => `{"list":[${repeated(size, () => "{}")}]}`,
  "one long number": (size) => `{"number":1${"0".repeat(size)}1}`,
  "many deep nests": (size) => `{"list":[${repeated(size, () => NEST)}]}`,
};

import fc from "fast-check";
import { expect, test } from "vitest";
import { checkpointText, findCheckpoints } from "../../src/audit/checkpoint.ts";
import { createSigner, openNote, parseVerifierKey } from "../../src/audit/signed-note.ts";
import { PropylonError } from "../../src/core/errors.ts";

const signer = createSigner("example.com/log", Buffer.alloc(32, 1));
const verifier = parseVerifierKey(signer.verifierKey);
const text = checkpointText("example.com/log", { size: 42, root: Buffer.alloc(32, 2) });
const note = signer.sign(text);

const debris = fc.oneof(
  fc.string({ unit: "binary", maxLength: 3 }),
  fc.constantFrom("\n", "\n\n", "— ", "+", "=", "0"),
);
const mangled = (whole) =>
  fc
    .tuple(fc.nat(whole.length), fc.nat(4), debris)
    .map(([at, length, inserted]) => whole.slice(0, at) + inserted + whole.slice(at + length))
    .filter((changed) => changed !== whole);
const always = (values, holds) => fc.assert(fc.property(values, holds), { seed: 8032, numRuns: 2000 });

test("a note opens with its own key, beside a witness's signature too, and with no other key", () => {
  const witness = createSigner("witness", Buffer.alloc(32, 3));
  const impostor = createSigner("example.com/log", Buffer.alloc(32, 3));
  const cosigned = note + witness.sign(text).slice(text.length + 1);

  expect([note, cosigned].map((signed) => openNote(signed, verifier))).toEqual([text, text]);
  expect([witness, impostor].map((other) => openNote(other.sign(text), verifier))).toEqual([undefined, undefined]);
});

test("no mangled note opens", () => {
  always(mangled(note), (changed) => openNote(changed, verifier) === undefined);
});

test("whatever is found in a mangled file and is signed, is what was signed", () => {
  always(mangled(note + note), (file) => {
    for (const found of findCheckpoints(file).filter((checkpoint) => openNote(checkpoint.note, verifier)))
      expect(checkpointText(found.origin, found)).toBe(text);
  });
});

test("a mangled key is refused in plain words", () => {
  always(mangled(signer.verifierKey), (key) => void expect(() => parseVerifierKey(key)).toThrow(PropylonError));
});

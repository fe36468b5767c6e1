import fc from "fast-check";
import { expect, test } from "vitest";
import { LiveSettings } from "../../src/config/live-settings.ts";
import { mapText } from "../../src/lib/json/value.ts";
import { settingsFrom } from "../support/context.ts";

const redactorFor = (env) => new LiveSettings(settingsFrom({ servers: { s: { command: "x", env } } })).redact;
const TOKEN = "sk-live-4eC39HqLyjWDarjtT1zdp7dc";

test.each([
  ["POSTGRES_PASSWORD", "postgres"],
  ["DATABASE_URL", "postgresql://postgres:postgres@db/app"],
  ["DB_PASSWORD", "Administrator"],
  ["PIN_PASSWORD", "12345678"],
  ["AUTH_TYPE", "password"],
  ["AUTH_METHOD", "client_credentials"],
  ["AUTH_MODE", "keyboard-interactive"],
  ["API_KEY_HEADER", "X-Api-Key"],
  ["TOKEN_URL", "https://login.example.com/oauth2/token"],
  ["TOKEN_TTL", "86400000"],
  ["SORT_KEY", "created_at"],
])("%s: %s changes no text", (name, value) => {
  expect(redactorFor({ [name]: value })(`image: ${value}:16`)).toBe(`image: ${value}:16`);
});

test.each([
  ["API_KEY", TOKEN],
  ["DB_PASSWORD", "hunter2hunter2"],
  ["DB_PASSWORD", "correct-horse-battery"],
  ["DB_PASSWORD", "xkqzjvbwpmrt"],
  ["DB_PASSWORD", "correcthorsebattery"],
  ["AUTH_HEADER", TOKEN],
  ["SECRET_URL", "https://hooks.example.com/T0/4eC39HqLyjWDarjtT1zdp7dc"],
])("%s: %s is hidden", (name, value) => {
  expect(redactorFor({ [name]: value })(`is ${value}.`)).toBe("is [redacted].");
});

test("a secret is hidden in base64, wherever it starts and however the lines break, and the rest still decodes", () => {
  const redact = redactorFor({ API_KEY: TOKEN });
  const ways = {
    plain: (bytes) => bytes.toString("base64"),
    url: (bytes) => bytes.toString("base64url"),
    mime: (bytes) => bytes.toString("base64").replace(/.{76}/g, "$&\r\n"),
    pem: (bytes) => bytes.toString("base64").replace(/.{64}/g, "$&\n"),
  };
  const around = fc.uint8Array({ maxLength: 200, size: "max" });
  const property = fc.property(around, around, fc.constantFrom(...Object.values(ways)), (before, after, encode) => {
    const clean = Buffer.from(redact(encode(Buffer.concat([before, Buffer.from(TOKEN), after]))), "base64");
    expect(clean.toString("latin1")).not.toContain(TOKEN.slice(2, 8));
    expect(clean.toString("latin1")).not.toContain(TOKEN.slice(-8, -2));
    expect([...clean.subarray(0, before.length), ...clean.subarray(before.length + TOKEN.length)]).toEqual([
      ...before,
      ...after,
    ]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([60, 64, 76])("a secret is hidden in lines of %i base64 characters inside JSON text", (width) => {
  const redact = redactorFor({ API_KEY: TOKEN });
  for (const lineEnd of ["\n", "\r\n"]) {
    for (let before = 0; before < 120; before++) {
      const lines = btoa(`${"#".repeat(before)}${TOKEN}${"#".repeat(90)}`).match(new RegExp(`.{1,${width}}`, "g"));
      const stdout = ["$ base64 .env", ...lines].join(lineEnd);
      const clean = atob(JSON.parse(redact(JSON.stringify({ stdout }))).stdout.slice(13));
      expect(clean).toMatch(/^#*.{1,2}edacted\]\*+.{0,2}#{90}$/s);
    }
  }
});

test("two keys that are both hidden stay two members", () => {
  const redact = redactorFor({ A_KEY: TOKEN, B_KEY: `${TOKEN}2` });
  const clean = mapText({ [TOKEN]: 1, [`${TOKEN}2`]: 2, "[redacted]": 3 }, redact);
  expect(Object.values(clean)).toEqual([1, 2, 3]);
  expect(JSON.stringify(clean)).not.toContain(TOKEN);
});

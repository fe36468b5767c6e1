import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { describeRequest } from "../../src/chat/matrix/notices.ts";
import { readCommand } from "../../src/chat/matrix/take-decisions.ts";
import { LiveSettings } from "../../src/config/live-settings.ts";
import { parseJson } from "../../src/lib/json/parse.ts";
import { settingsFrom } from "../support/context.ts";

const SEEDED = { seed: 7, numRuns: 300 };

describe("a message", () => {
  test.each([
    ["approve K7M2QX", { verb: "approve", code: "K7M2QX" }],
    ["  Approve\u00a0k7m2qx.\n", { verb: "approve", code: "K7M2QX" }],
    ["> <@propylon:a> Approval needed\n> deny K7M2QX\n\napprove K7M2QX", { verb: "approve", code: "K7M2QX" }],
    ["deny K7M2QX", { verb: "deny", code: "K7M2QX", note: undefined }],
    ["deny K7M2QX: too\nrisky", { verb: "deny", code: "K7M2QX", note: "too\nrisky" }],
    ["approve", { verb: "unclear" }],
    ["approve K7M2QX?", { verb: "unclear" }],
    ["approve K7M2QX unless it fails", { verb: "unclear" }],
    ["deny K7M2QXY", { verb: "unclear" }],
    ["do not approve K7M2QX", undefined],
    ["> approve K7M2QX", undefined],
    ["approved yesterday", undefined],
  ])("%j is read as %j", (body, command) => expect(readCommand(body)).toEqual(command));

  test("with any other word before or after the command approves nothing", () => {
    const word = fc.stringMatching(/^[\w?*'"-]{1,8}$/);
    const gap = fc.constantFrom("", " ", "\n", "\r\n", "\u2028");
    fc.assert(
      fc.property(word, gap, (word, gap) => {
        expect(readCommand(`${word}${gap}approve K7M2QX`)?.verb).not.toBe("approve");
        expect(readCommand(`approve K7M2QX${gap}${word}`)?.verb).not.toBe("approve");
      }),
      SEEDED,
    );
  });
});

describe("a request", () => {
  const settings = new LiveSettings(settingsFrom({ callers: { phone: { token: "s3cret".repeat(6) } } }));
  const textOf = (call, actor = "") =>
    describeRequest(
      {
        id: "w",
        state: "pending",
        tool: "t",
        owner: { caller: "phone", actor },
        rule: {},
        call,
        deadline: 0,
        sender: "gateway",
      },
      "K7M2QX",
      settings,
    ).text;

  test("shows any arguments exactly, and lets none of them hide or begin a line", () => {
    const text = fc.string({ unit: "binary" });
    fc.assert(
      fc.property(fc.dictionary(text, text, { noNullPrototype: true }), text, (args, actor) => {
        const [head, body, foot, ...rest] = textOf({ args }, `${actor}\n\nTo approve`).split("\n\n");
        expect(JSON.parse(body.replace("Arguments:\n", ""))).toEqual(args);
        expect([head.split("\n").length, foot.split("\n").length, rest]).toEqual([4, 3, []]);
        expect((head + body).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u);
      }),
      SEEDED,
    );
  });

  test("shows every digit and the metadata, and no configured secret", () => {
    const text = textOf({
      args: parseJson(`{"n":9007199254740993,"t":"${"s3cret".repeat(6)}"}`),
      meta: { as: "root" },
    });
    expect(text).toMatch(/9007199254740993[\s\S]*\[redacted\][\s\S]*"as": "root"/);
  });
});

describe("the settings", () => {
  const matrix = { homeserver: "https://a.example", user: "@propylon:a.example", password: "p", room: "!r" };
  const pinned = (user, key = "k") => ({ role: "admin", matrix: { user, key } });

  test("take a key as clients show it", () => {
    const { operators } = settingsFrom({ operators: { a: pinned("@a:a.example", "ed25519:abcd efgh=") } });
    expect(operators.get("a").matrix.key).toBe("abcdefgh");
  });

  test.each([
    [{ notify: { matrix }, operators: { a: pinned(matrix.user) } }],
    [{ operators: { a: pinned("@a:a.example"), b: pinned("@A:a.example") } }],
    [{ notify: { matrix }, agents: { hermes: { env: { MATRIX_USER_ID: matrix.user } } } }],
    [{ operators: { a: pinned("@h:a.example") }, agents: { hermes: { env: { MATRIX_USER_ID: "@h:a.example" } } } }],
  ])("refuse one account for two parties (%#)", (settings) => {
    expect(() => settingsFrom(settings)).toThrow("is also the Matrix account of");
  });
});

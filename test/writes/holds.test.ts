// What an allowance that is given with one call lets through.
import { expect, test } from "vitest";
import { contentIn, holdsFor, keepsTo } from "../../src/writes/allowances/holds.ts";

const lets = (approved, later) => keepsTo(holdsFor(approved, contentIn(approved)), later);

test.each([
  ["/notes/a.md", "/notes/b.md", true],
  ["/notes/a.md", "/notes/2026/b.md", true],
  ["/notes/a.md", "/notes/./b c.md", true],
  ["/notes/a.md", "/etc/link/../../notes/b.md", false],
  ["/notes//./a.md", "/notes/b.md", true],
  ["notes/a.md", "./notes/b.md", true],
  ["a.md", "b.md", true],
  ["/notes/a.md", "/notes/../etc/passwd", false],
  ["/notes/a.md", "/notes-old/a.md", false],
  ["/notes/a.md", "/notes", false],
  ["/notes/a.md", "/notes/", false],
  ["/notes/a.md", "/notes/x/..", false],
  ["/notes/a.md", "/notes/.git/hooks/pre-commit", false],
  ["/notes/a.md", "/notes/..\\secrets", false],
  ["/notes/a.md", "/notes/%2e%2e/secrets", false],
  ["/notes/a.md", "/notes/*", false],
  ["/notes/a.md", "/notes/a; rm b", false],
  ["/notes/a.md", "/notes/a\n/etc/passwd", false],
  ["/notes/a.md", "notes/b.md", false],
  ["notes/a.md", "~/../notes/b.md", false],
  ["/a.md", "/etc/passwd", false],
  ["~/a.md", "~/bin/ls", false],
  ["a.md", "../b.md", false],
  ["a.md", "/b.md", false],
  ["a.md", "src/b.md", false],
  ["a.md", "~", false],
  ["/app/.env", "/app/.env", true],
  ["/app/.env", "/app/main.py", false],
  ["C:\\notes\\a.md", "C:\\notes\\b.md", false],
])("the path %j covers %j: %s", (path, later, covered) => {
  expect(lets({ path }, { path: later })).toBe(covered);
});

test.each([
  ["https://example.com/a", "https://EXAMPLE.com/b?c=d", true],
  ["www.example.com/a", "www.example.com/b", true],
  ["https://example.com/a", "http://example.com/a", false],
  ["https://example.com/a", "https://example.com:8443/a", false],
  ["https://example.com/a", "https://example.com.evil.test/a", false],
  ["https://example.com/a", "https://example.com@evil.test/a", false],
  ["https://example.com/a", "https://example.com\\@evil.test/a", false],
  ["https://example.com/a", "https://example.com\t.evil.test/a", false],
  ["https://example.com/a", "https://example.com/go?to=https://evil.test", false],
  ["https://example.com/a", "https://example.com/a https://evil.test", false],
])("the address %j covers %j: %s", (url, later, covered) => {
  expect(lets({ url }, { url: later })).toBe(covered);
});

const MAIL = { to: ["ann@example.com"], subject: "Hello", body: "Hi" };

test.each([
  ["other content", MAIL, { ...MAIL, subject: "Again", body: "More" }, true],
  ["content left out", MAIL, { to: MAIL.to }, true],
  ["another recipient", MAIL, { ...MAIL, to: ["ann@example.com", "eve@example.com"] }, false],
  ["an argument that was absent", MAIL, { ...MAIL, bcc: ["eve@example.com"] }, false],
  ["one that was absent, as null", MAIL, { ...MAIL, bcc: null }, false],
  ["one named as an object's own are", MAIL, { ...MAIL, constructor: "x" }, false],
  ["an argument left out", { id: 1, dry_run: true }, { id: 1 }, false],
  ["a number as text", { id: 1 }, { id: "1" }, false],
  ["a body that has fields", { body: { to: "ann" } }, { body: { to: "eve" } }, false],
  ["a command that looks like a path", { command: "/bin/ls" }, { command: "/bin/rm" }, false],
  ["a destination that is an account", { destination: "acct_1" }, { destination: "acct_2" }, false],
  ["a destination that is a path", { destination: "/out/a" }, { destination: "/out/b" }, true],
  ["a file that is an id", { file: "F123" }, { file: "F999" }, false],
  ["a body that has come to have fields", { body: "Hi" }, { body: { to: "eve" } }, false],
  [
    "a command that looks like an address",
    { command: "https://a.example/" },
    { command: "https://a.example/;id" },
    false,
  ],
  ["a file's id", { file_id: "13" }, { file_id: "14" }, false],
])("%s", (_what, approved, later, covered) => {
  expect(lets(approved, later)).toBe(covered);
});

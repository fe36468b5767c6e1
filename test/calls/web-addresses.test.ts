// Which hosts a read is handed, and which a task names. These only parse: nothing is sent anywhere.
import { expect, test } from "vitest";
import { hostsWrittenIn, nameOf, targetsHanded } from "../../src/policy/web-addresses.ts";

const properties = { where: { format: "uri" }, source: { description: "The URL to load." } };
const handed = (args) => targetsHanded({ inputSchema: { properties } }, args).map(nameOf);

test.each([
  [{ url: "https://Example.com./a?b" }, ["example.com"]],
  [{ url: "example.com" }, ["example.com"]],
  [{ url: " //example.com/a" }, ["example.com"]],
  [{ url: "example.com:8080/a" }, ["example.com:8080"]],
  [{ url: "https:example.com" }, ["example.com"]],
  [{ url: "http://0x7f.1/" }, ["127.0.0.1"]],
  [{ url: "https://bücher.example" }, ["xn--bcher-kva.example"]],
  [{ url: "https://a.example/?next=https://b.example/" }, ["a.example", "b.example"]],
  [{ url: "https://a.example\t.b.example/" }, ["a.example", "a.example.b.example"]],
  [{ url: "https://a.example@b.example/" }, ['"a.example@b.example"']],
  [{ url: "https://a.example\\@b.example/" }, ['"a.example\\@b.example"']],
  [{ url: "a.example:x@b.example/" }, ['"a.example:x@b.example"']],
  [{ url: "gopher://a.example/" }, ["a.example"]],
  [{ pages: [{ imageUrl: "a.example" }, { href: "b.example" }] }, ["a.example", "b.example"]],
  [{ where: "a.example", source: "b.example" }, ["a.example", "b.example"]],
  [{ prompt: "Sum up (https://a.example/post), please." }, ["a.example"]],
  [{ page: "www.a.example" }, ["www.a.example"]],
  [{ page: "a.example/?d=secret" }, ["a.example"]],
  [{ path: "https://a.example/x" }, ["a.example"]],
  [{ path: "docs.v2/readme.md" }, []],
  [{ name: "notes.md", query: "news from example.com", sender: "ann@example.com", version: "1.2/3" }, []],
  [{ bucket: "s3://my.bucket/key", uri: "memory://notes/1" }, []],
  [{ url: "https://a.example @b.example/" }, ["a.example", '"a.example @b.example"']],
  [{ url: "https://\tb.example/?d=a b" }, ["b.example"]],
  [{ url: "https://a.example\ufeff.b.example/" }, ["a.example", '"a.example\ufeff.b.example"']],
  [{ url: "///b.example/?d=s" }, ["b.example"]],
  [{ url: "b。example/?d=s" }, ['"b。example"']],
  [{ url: "b%2eexample/" }, ['"b%2eexample"']],
  [{ text: "See https://a.example,.b.example now" }, ['"a.example,.b.example"']],
  [
    { web_address: "a.example", urlToFetch: "b.example", repo: "ssh://c.example/a" },
    ["a.example", "b.example", "c.example"],
  ],
  [{ pages: { "https://a.example/": true } }, ["a.example"]],
  [{ json: '{"u":"https://a.example","n":1}' }, ["a.example"]],
  [
    {
      a: "node.js/express tutorial",
      b: "Next.js? routing",
      c: "Array.prototype#map",
      d: "ann@example.com?",
      source: 5,
    },
    [],
  ],
  [{ uri: "file:///notes/a.md" }, []],
  [{ url: "/issues/3" }, []],
])("%j hands over %j", (args, hosts) => {
  expect(handed(args)).toEqual(hosts);
});

test("a task names a host only by spelling it out", () => {
  const task =
    "Read <https://a.example/x>, then (www.b.example/y). Mail ann@c.example about d.example:8080. Add 3 and 1.2 to report.zip.";
  expect([...hostsWrittenIn(task)]).toEqual(["a.example", "www.b.example", "d.example:8080"]);
});

test("a host of any length, or any number of them, is one that needs a person", () => {
  expect(handed({ url: `http://${".".repeat(4e6)}a` })).toEqual([`"${".".repeat(255)}"`]);
  expect(handed({ url: `http://${"例".repeat(1e6)}` })).toHaveLength(1);
  expect(handed({ urls: Array.from({ length: 9999 }, (_, n) => `h${n}.example`) }).at(-1)).toBe('"and more"');
});

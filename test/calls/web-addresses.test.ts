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
  [{ uri: "file:///notes/a.md" }, []],
  [{ url: "/issues/3" }, []],
])("%j hands over %j", (args, hosts) => {
  expect(handed(args)).toEqual(hosts);
});

test("a task names a host only by spelling it out", () => {
  const task = "Read <https://a.example/x>, then (www.b.example/y). Mail ann@c.example about d.example:8080. Done.";
  expect([...hostsWrittenIn(task)]).toEqual(["a.example", "www.b.example", "d.example:8080"]);
});

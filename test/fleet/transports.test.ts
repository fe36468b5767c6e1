import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { parseJson } from "../../src/lib/json/parse.ts";
import { stringifyJson } from "../../src/lib/json/value.ts";
import { rawResult, readTool, rpcError, startUpstream } from "../support/upstream.ts";
import { startFleet, textOf, WAYS } from "./harness.ts";

const TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const MIB = 1024 * 1024;

describe.each(WAYS)("over %s", (_way, options) => {
  async function serve(tools, settings = {}) {
    const upstream = await startUpstream(tools, { ...options, pageSize: 2 });
    return { upstream, fleet: await startFleet({ s: upstream.entry }, { settings }) };
  }

  test("lists are read to the end, and every digit passes both ways", async () => {
    const result = '{"content":[],"structuredContent":{"n":9007199254740993,"p":1.10},"_meta":{"é":"😀"}}';
    const { upstream, fleet } = await serve({ a: () => rawResult(result), b() {}, c() {}, d() {}, e() {} });
    expect(fleet.names()).toEqual(["s_a", "s_b", "s_c", "s_d", "s_e"]);

    const meta = { mine: 1, "propylon/idempotency-key": "forged" };
    const outcome = await fleet.write("s_a", parseJson('{"n":12345678901234567890}'), {
      meta,
      traceparent: TRACEPARENT,
    });
    expect(stringifyJson(outcome.result)).toBe(result);
    expect(upstream.calls[0].raw).toContain('"arguments":{"n":12345678901234567890}');
    expect(upstream.calls[0].meta).toMatchObject({
      mine: 1,
      traceparent: TRACEPARENT,
      "propylon/idempotency-key": "key-1",
    });

    await fleet.read("s_b", {}, { meta });
    expect(upstream.calls[1].key).toBeUndefined();
  });

  test("an error comes back whole, progress reaches its own call, and a cancel reaches the tool", async () => {
    const { upstream, fleet } = await serve({
      fails: () => Promise.reject(rpcError(-32042, "Go elsewhere", { url: "there" })),
      slow: readTool(({ mark }, call) => {
        call.progress({ progress: mark, total: 9 });
        return once(call.signal, "abort");
      }),
    });
    expect(await fleet.read("s_fails")).toEqual({
      kind: "rejected",
      error: { code: -32042, message: "Go elsewhere", data: { url: "there" } },
    });

    const calls = [1, 2].map((mark) => {
      const heard = [];
      const aborter = new AbortController();
      return {
        heard,
        aborter,
        outcome: fleet.read("s_slow", { mark }, { signal: aborter.signal, onProgress: (p) => heard.push(p) }),
      };
    });
    await expect
      .poll(() => calls.map(({ heard }) => heard))
      .toEqual([[{ progress: 1, total: 9 }], [{ progress: 2, total: 9 }]]);
    calls[1].aborter.abort();
    expect(await calls[1].outcome).toMatchObject({ kind: "lost", reason: "cancelled" });
    await expect
      .poll(() => upstream.calls.filter((call) => call.cancelled).map((call) => call.args))
      .toEqual([{ mark: 2 }]);
  });

  test("a result past a limit fails that call, and no other", async () => {
    let release;
    const { fleet } = await serve(
      {
        sized: ({ bytes }) => "x".repeat(bytes),
        deep: () => rawResult(`{"content":[],"structuredContent":${'{"a":'.repeat(40)}1${"}".repeat(40)}}`),
        twice: () => rawResult('{"content":[],"isError":true,"isError":false}'),
        waits: () => new Promise((resolve) => (release = resolve)),
      },
      { limits: { result_bytes: 1000, json_depth: 20 } },
    );
    const bystander = fleet.write("s_waits");
    await expect.poll(() => release).toBeDefined();
    for (const bytes of [2000, 17 * MIB]) {
      expect(await fleet.read("s_sized", { bytes })).toMatchObject({
        kind: "lost",
        reason: "result_too_large",
        detail: expect.stringContaining("1000 bytes (limits.result_bytes)"),
      });
    }
    expect(await fleet.read("s_deep")).toMatchObject({ kind: "lost", reason: "result_too_deep" });
    expect(await fleet.read("s_twice")).toMatchObject({ kind: "lost", reason: "malformed_result" });
    expect(textOf(await fleet.read("s_sized", { bytes: 3 }))).toBe("xxx");
    release("still here");
    expect(textOf(await bystander)).toBe("still here");
  });

  test("a write cut off in flight is lost and never resent, and a read is tried once more", async () => {
    let drops = 1;
    const { upstream, fleet } = await serve({
      write: (_args, call) => call.drop(),
      read: readTool((_args, call) => (drops-- > 0 ? call.drop() : "second time")),
    });
    expect(textOf(await fleet.read("s_read"))).toBe("second time");
    expect(await fleet.write("s_write")).toMatchObject({ kind: "lost", reason: "connection_lost" });
    await expect.poll(async () => textOf(await fleet.read("s_read"))).toBe("second time");
    expect(upstream.callsOf("write")).toHaveLength(1);
  });

  test("a server that is down keeps its tools listed, is sent nothing, and recovers unaided", async () => {
    const { upstream, fleet } = await serve({ put: () => "done" });
    await upstream.stop();
    await fleet.refresh();
    await expect.poll(() => fleet.healthOf("s").state).toBe("down");
    expect(fleet.names()).toEqual(["s_put"]);
    expect(await fleet.write("s_put")).toMatchObject({ kind: "not_sent", reason: "server_down" });

    await upstream.start();
    await expect.poll(async () => textOf(await fleet.write("s_put"))).toBe("done");
    expect(upstream.calls).toHaveLength(1);
    const events = async () => (await fleet.context.entries()).map(({ event }) => event);
    await expect.poll(events).toEqual(["server.pinned", "server.down", "server.up"]);
  });

  test("an announced change of tools is followed", async () => {
    const { upstream, fleet } = await serve({ a() {} });
    await expect
      .poll(
        () => {
          upstream.setTools({ a() {}, b() {} });
          return fleet.states();
        },
        { timeout: 20_000 },
      )
      .toEqual({ s_a: "pinned", s_b: "new" });
  });
});

// Most servers are written with the Python SDK, whose ways differ from the TypeScript one's.
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parseJson } from "../../src/lib/json/parse.ts";
import { startChild } from "../../src/lib/process/start-child.ts";
import { hermesProgram } from "../support/hermes.ts";
import { cleanUp, freePort } from "../support/scratch.ts";
import { startFleet, textOf } from "./harness.ts";

const SERVER = `
import anyio, sys
from mcp.server.fastmcp import Context, FastMCP
server = FastMCP("python", port=int(sys.argv[2]), log_level="CRITICAL")

@server.tool()
async def double(n: int, ctx: Context) -> str:
    return f"{2 * n} {ctx.request_context.meta.model_extra['propylon/idempotency-key']}"

@server.tool()
async def forever(ctx: Context) -> None:
    while True:
        await ctx.report_progress(1, 2)
        await anyio.sleep(0.05)

server.run(sys.argv[1])
`;

test.each([
  ["stdio", undefined],
  ["streamable-http", "/mcp/"],
  ["sse", "/sse"],
])(
  "a Python server over %s is found out, reports progress, survives a cancel, and gets every digit",
  async (transport, path) => {
    const port = await freePort();
    const program = {
      command: join(dirname(await hermesProgram()), "python"),
      args: ["-c", SERVER, transport, `${port}`],
      env: {},
    };
    if (path) {
      const child = startChild(program);
      cleanUp(() => child.stop(0));
    }
    const fleet = await startFleet({ py: path ? { url: `http://127.0.0.1:${port}${path}` } : program });
    await expect.poll(fleet.names, { timeout: 90_000 }).toEqual(["py_double", "py_forever"]);

    const aborter = new AbortController();
    const cancelled = await fleet.read("py_forever", {}, { signal: aborter.signal, onProgress: () => aborter.abort() });
    expect(cancelled).toMatchObject({ reason: "cancelled" });
    const outcome = await fleet.write("py_double", parseJson('{"n":9007199254740993}'));
    expect(textOf(outcome)).toBe("18014398509481986 key-1");
  },
);

// Each section starts a gateway, and gives rows of `[name, largest size, work at a size]`. All stay below the default limits.
import { once } from "node:events";
import { connect } from "node:net";
import { SHAPES } from "./shapes.mjs";
import { expecting, httpServer, realHermes, scriptedModels, startWatched, stdioServer } from "./watched.mjs";

const REQUEST_BYTES = 4_000_000;
const limits = { calls_per_minute: 1_000_000, day_usd: 1_000_000, job_usd: 1000 };
const callers = { app: { tools: ["*"], models: ["default"], limits } };
const rules = [{ tools: ["*_read", "*_publish"], when: 'args.path.startsWith("/")', then: "allow" }];

let last = 0;
/** No two calls are alike, so none joins another. */
const withPath = (object = '{"":0}') => `{"path":"/${++last}",${object.slice(1)}`;
const times = (count, make) => Array.from({ length: count }, (_, number) => make(number));

export const SECTIONS = {
  async arguments() {
    const gateway = await startWatched({ servers: { web: await httpServer() }, callers, rules });
    const rowsFor = (kind, tool) =>
      Object.entries(SHAPES).map(([name, shape]) => [
        `${kind}: ${name}`,
        REQUEST_BYTES,
        async (size) => expecting(/Page \//, await gateway.call("app", tool, withPath(shape(size)))),
      ]);
    return { gateway, rows: [...rowsFor("A read", "web_read"), ...rowsFor("A write", "web_publish")] };
  },

  async results() {
    const gateway = await startWatched({ servers: { HTTP: await httpServer(), stdio: stdioServer() }, callers });
    const row = (server, shape, largest) => [
      `A result over ${server}: ${shape}`,
      largest,
      async (size) => expecting(/structuredContent/, await gateway.call("app", `${server}_large`, { shape, size })),
    ];
    const large = ["HTTP", "stdio"].map((server) => row(server, "one string", 16_000_000));
    const others = Object.keys(SHAPES).filter((shape) => shape !== "one string");
    return { gateway, rows: [...large, ...others.map((shape) => row("HTTP", shape, 8_000_000))] };
  },

  async crowds() {
    const gateway = await startWatched({ servers: { web: await httpServer() }, callers });
    const atOnce = (pattern, call) => (size) => Promise.all(times(size, async () => expecting(pattern, await call())));
    const request = () => gateway.call("app", "web_read", withPath(SHAPES["one string"](1_000_000)));
    const result = () => gateway.call("app", "web_large", { shape: "one string", size: 1_000_000 });
    async function idle(size) {
      const sockets = [];
      while (sockets.length < size) {
        sockets.push(connect(gateway.port, "127.0.0.1"));
        await once(sockets.at(-1), "connect");
      }
      await Promise.all(sockets.map((socket) => once(socket.end().resume(), "close")));
    }
    const rows = [
      ["Requests of 1 MB at once", 100, atOnce(/Page \//, request)],
      ["Results of 1 MB at once", 50, atOnce(/structuredContent/, result)],
      ["Idle connections", 9000, idle],
    ];
    return { gateway, rows };
  },

  async models() {
    const TURNS = {
      pieces: (size) => ({ text: times(size, () => "word ") }),
      piece: (size) => ({ text: "word ".repeat(size) }),
      calls: (size) => ({ calls: times(size, (number) => ({ name: "read", args: { number } })) }),
    };
    const models = await scriptedModels(({ task }) => {
      const [kind, size] = task.split(" ", 2);
      return TURNS[kind]?.(Number(size)) ?? "Done.";
    });
    Object.assign(models.default, { context_length: 100_000_000, max_output_tokens: 10_000_000 });
    const gateway = await startWatched({ models, callers });
    const ask = async (...contents) => {
      const messages = contents.flat().map((content) => ({ role: "user", content }));
      expecting(/\[DONE\]/, await gateway.chat("app", { model: "default", stream: true, messages }));
    };
    const rows = [
      ["A model request: one message", 30_000_000, (size) => ask(`${++last}`.padEnd(size, "a"))],
      ["A model request: many messages", 100_000, (size) => ask(`${++last}`, times(size, String))],
      ["A model stream: many chunks", 50_000, (size) => ask(`pieces ${size}`)],
      ["A model stream: one chunk", 2_000_000, (size) => ask(`piece ${size}`)],
      ["A model stream: many tool calls", 10_000, (size) => ask(`calls ${size}`)],
    ];
    return { gateway, rows };
  },

  async tools() {
    const gateway = await startWatched({ callers });
    async function pinAndList(size) {
      const name = `server${++last}`;
      await gateway.reload({ servers: { [name]: stdioServer(size) } });
      while (!(await gateway.rpc("app", "tools/list", "{}")).includes(`"${name}_other${size - 1}"`))
        await gateway.settled();
    }
    return { gateway, rows: [["A server's tools, pinned and listed", 5000, pinAndList]] };
  },

  async open() {
    const gateway = await startWatched({
      models: await scriptedModels(() => ({ end: "hang" })),
      agents: await realHermes(),
      servers: { web: await httpServer() },
      callers,
    });
    async function approvals(size) {
      for (let number = 0; number < size; number++)
        expecting(/pending_approval/, await gateway.call("app", "web_apply", withPath()));
      for (const { id } of (await gateway.api("/approvals")).items)
        expecting(/denied/, (await gateway.api(`/approvals/${id}/deny`, {})).state);
    }
    async function jobs(size) {
      for (let number = 0; number < size; number++)
        expecting(/job_id/, await gateway.call("app", "hermes_ask", { prompt: `Task ${++last}`, async_mode: true }));
      expecting(new RegExp(`"cleared":${size}\\b`), await gateway.call("app", "hermes_reset"));
    }
    const rows = [
      ["Approvals, opened, listed and denied", 100, approvals],
      ["Jobs, opened and cancelled", 100, jobs],
    ];
    return { gateway, rows };
  },
};

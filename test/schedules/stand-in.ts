// A real gateway whose agent is a stand-in for Hermes's runs API. It fails a task that says "fail", and completes any other.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { settableClock, startGateway } from "../support/gateway.ts";
import { listenOnLoopback } from "../support/scratch.ts";

export async function startWithStandIn(settings, { env = {}, nodeArgs = [] } = {}) {
  const tasks = [];
  const server = createServer(async (request, response) => {
    const answer = (body) => response.end(JSON.stringify(body));
    if (request.url === "/v1/models") return answer({ data: [] });
    if (request.url === "/v1/runs") return answer({ run_id: String(tasks.push((await json(request)).input) - 1) });
    const task = tasks[/^\/v1\/runs\/(\d+)$/.exec(request.url)?.[1]];
    if (task === undefined) return response.writeHead(404).end();
    answer(
      task.includes("fail") ? { status: "failed", error: "It broke." } : { status: "completed", output: "All quiet." },
    );
  });
  const agents = { hermes: { url: await listenOnLoopback(server), api_key: "key-of-the-stand-in", lanes: 0 } };
  const clock = settableClock();
  const setClock = (time) => clock.set(time - Date.now());
  setClock(Date.UTC(2030, 0, 1, 7));
  const gateway = await startGateway(
    { agents, callers: { ann: { tools: ["*"] } }, ...settings },
    { env: { ...clock.options.env, ...env }, nodeArgs: [...clock.options.nodeArgs, ...nodeArgs] },
  );
  return { gateway, tasks, setClock };
}

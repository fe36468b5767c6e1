// What the soak does, over and over. Each piece of work checks its own answer.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import { SHAPES } from "../abuse/shapes.mjs";
import { expecting } from "../abuse/watched.mjs";

export const LIMITS = { request_bytes: 500_000, result_bytes: 500_000, tool_seconds: 8, model_silence_seconds: 8 };

async function* endless() {
  for (;;) yield await setTimeout(50, "and so on, ");
}

/** The scripted model. A task is a verb and a path. */
export function script({ task, results, body }) {
  const [verb, path] = task.split(" ");
  if (verb === "ramble") return { text: endless() };
  if (verb === "stumble" && body.model === "first") return { fail: { status: 500 } };
  if (verb === "break") return { text: "So far", end: "cut" };
  if (verb === "say" || verb === "stumble") return { text: ["Said ", path] };
  if (verb === "loop") return { calls: [{ name: "web_read", args: { path: `${path}-${results.length}` } }] };
  return results.length === 0 ? { calls: [{ name: verb, args: { path } }] } : `Got ${results[0]}`;
}

const fieldOf = (name, answer) => expecting(new RegExp(name), answer).match(`${name}\\W+(\\w+)`)[1];
const leaving = (work) => work(AbortSignal.timeout(300)).catch((error) => expecting(/TimeoutError/, error.name));

/** Rows of `[name, seconds between two of them, work]`. Each is given a path that no other has. */
export function workFor(gateway) {
  const call = async (pattern, ...given) => expecting(pattern, await gateway.call("app", ...given));
  const chat = (content, signal) =>
    gateway.chat("app", { model: "default", stream: true, messages: [{ role: "user", content }] }, signal);
  const job = (pattern, task, constraints) => call(pattern, "hermes_execute_task", { task, constraints });
  const begin = async (prompt) => fieldOf("job_id", await call(/job_id/, "hermes_ask", { prompt, async_mode: true }));
  const paged = (path) => new RegExp(`Page ${path}\\.`);

  async function decided(verb, pattern, path) {
    const approval_id = fieldOf("approval_id", await call(/pending_approval/, "web_apply", { path }));
    await gateway.api(`/approvals/${approval_id}/${verb}`, {});
    await call(pattern, "approval_check", { approval_id, wait_s: 30 });
  }

  async function approvedJob(path) {
    const job_id = await begin(`web_apply ${path}`);
    let held;
    while (!held) {
      await call(/pending|running/, "hermes_check", { job_id, wait_s: 0.5 });
      [held] = (await gateway.api(`/approvals?job_id=${job_id}`)).items;
    }
    await gateway.api(`/approvals/${held.id}/approve`, {});
    await call(paged(path), "hermes_check", { job_id, wait_s: 120 });
  }

  async function cancelledJob(path) {
    const job_id = await begin(`ramble ${path}`);
    await setTimeout(3000);
    await call(/cancelled/, "hermes_cancel", { job_id });
  }

  async function lostWrite(path) {
    const id = fieldOf("approval_id", await call(/outcome_unknown/, "shaky_lose", { path }));
    expecting(/./, (await gateway.api(`/approvals/${id}/settle`, { as: "not-done" })).settled_by ?? "");
  }

  async function halfRequest() {
    const socket = connect(gateway.port, "127.0.0.1");
    await once(socket, "connect");
    socket.write("POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Le", () => socket.resetAndDestroy());
  }

  async function follow() {
    const { body } = await gateway.send("admin", `${gateway.origin}/api/audit/feed`);
    for await (const _ of body) break;
  }

  async function lookOn() {
    for (const path of ["/status", "/jobs", "/approvals", "/spend"])
      expecting(/^(?!\{"error)/, JSON.stringify(await gateway.api(path)));
    expecting(/propylon_/, await (await gateway.send("admin", `${gateway.agentOrigin}/metrics`)).body.text());
  }

  const tooLarge = { shape: "one string", size: 600_000 };
  return [
    ["read over HTTP", 0.2, (path) => call(paged(path), "web_read", { path })],
    ["read over stdio", 0.2, (path) => call(paged(path), "local_read", { path })],
    ["large read", 3, () => call(/key0000001/, "local_large", { shape: "many keys", size: 100_000 })],
    ["allowed write", 0.5, (path) => call(paged(path), "web_publish", { path })],
    ["approved write", 2, (path) => decided("approve", paged(path), path)],
    ["denied write", 4, (path) => decided("deny", /denied/, path)],
    ["lapsed approval", 4, (path) => call(/pending_approval/, "local_apply", { path })],
    ["model call", 1, async (path) => expecting(/\[DONE\]/, await chat(`say ${path}`))],
    ["job that reads", 6, (path) => job(paged(path), `web_read ${path}`)],
    ["job that writes", 12, (path) => job(paged(path), `local_publish ${path}`)],
    ["job that waits for approval", 15, approvedJob],
    ["job that is cancelled", 25, cancelledJob],
    ["job out of time", 25, (path) => job(/time_limit/, `ramble ${path}`, { max_duration_s: 3 })],
    ["job out of steps", 40, (path) => job(/step_limit/, `loop ${path}`)],
    ["backend that fails", 10, async (path) => expecting(/\[DONE\]/, await chat(`stumble ${path}`))],
    ["backend that breaks off", 10, async (path) => expecting(/"error"/, await chat(`break ${path}`))],
    ["client that leaves a stream", 3, (path) => leaving((signal) => chat(`ramble ${path}`, signal))],
    ["client that leaves a call", 2, () => leaving((signal) => gateway.call("app", "web_hang", {}, signal))],
    ["server that hangs", 5, () => call(/unavailable|limit_reached/, "local_hang")],
    ["server that garbles", 10, () => call(/unavailable/, "garbling_garble")],
    ["server that crashes", 20, () => call(/unavailable/, "crashing_drop")],
    ["write whose answer is lost", 20, lostWrite],
    ["result too large", 10, () => call(/result_bytes/, "web_large", tooLarge)],
    ["request too large", 10, () => call(/request_bytes/, "web_read", SHAPES[tooLarge.shape](tooLarge.size))],
    ["wrong token", 0.5, async (path) => expecting(/unauthorized|"error"/, await gateway.call(path, "web_read"))],
    ["half a request", 0.5, halfRequest],
    ["audit feed", 5, follow],
    ["console and metrics", 5, lookOn],
    ["reload", 60, () => gateway.reload()],
  ];
}

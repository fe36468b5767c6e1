// A gateway, the real Hermes and a scripted model, shared by the tests of one file. Each job brings its own script.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { parse } from "yaml";
import { startGateway } from "../support/gateway.ts";
import { agentsUp } from "../support/hermes.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

/** Unlike `expect.poll`, it also works in concurrent tests. */
const until = (find) => vi.waitUntil(find, { timeout: 90_000, interval: 100 });

/** A promise and the function that resolves it, for holding a model or a tool until the test says so. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

/** What a tool gave the model, out of Hermes's wrapping. */
export const unwrap = (result) => JSON.parse(/\{"result": [^\n]*\}/.exec(result)[0]).result;
export const refusalIn = (result) => JSON.parse(unwrap(result));

/** A script that makes all these calls in one turn, and then says that it is done. */
export const callsAtOnce =
  (...calls) =>
  ({ results }) =>
    results.length === 0 ? { calls } : "Done.";

export async function startRig(settingsFor, options = {}) {
  const tasks = new Map();
  const model = await startScriptedModel((request) => {
    // A subagent's goal and a compression prompt quote the task's name too.
    const task = tasks.get(/task-\d+/.exec(request.raw)?.[0]);
    task?.requests.push(request);
    return task?.script(request) ?? "Nobody has scripted this.";
  });
  const settings = { models: model.models(), ...(await settingsFor(model)) };
  const gateway = await startGateway(settings, options);
  if (options.start !== false) await agentsUp(gateway);
  const [firstCaller] = Object.keys(settings.callers);

  /** Gives a script a name. Model requests that hold the name go to the script, and are kept in `requests`. */
  function scripted(script) {
    const task = { name: `task-${tasks.size + 1}`, script, requests: [] };
    tasks.set(task.name, task);
    return task;
  }

  /** Starts a job. `ended` resolves with its last report; `results()` is what its tools have told the model. */
  function start(script, { caller = firstCaller, agent = "hermes", context = undefined, ...constraints } = {}) {
    const task = scripted(script);
    const ended = (async () => {
      let answer = await gateway.call(caller, `${agent}_execute_task`, { task: task.name, context, constraints });
      while (["pending", "running"].includes(answer.json?.status))
        answer = await gateway.call(caller, `${agent}_check`, { job_id: answer.json.job_id, wait_s: 30 });
      return answer.json;
    })();
    const id = async () => {
      const find = async () => (await gateway.api("GET", "/jobs")).body.items.find((job) => job.task === task.name);
      return (await until(find)).id;
    };
    return {
      ...task,
      ended,
      id,
      results: () => task.requests.at(-1).results,
      asked: (times = 1) => until(() => task.requests.length >= times),
      cancel: async () => (await gateway.call(caller, `${agent}_cancel`, { job_id: await id() })).json,
    };
  }

  return {
    gateway,
    model,
    settings,
    scripted,
    start,

    /** Runs a job to its end, and returns its report with the model's `requests` and the tools' `results`. */
    async run(script, how = {}) {
      const job = start(script, how);
      return { ...(await job.ended), requests: job.requests, results: job.requests.at(-1)?.results };
    },

    /** Waits for a pending approval that fits. */
    pending: (fits) => until(async () => (await gateway.api("GET", "/approvals?state=pending")).body.items.find(fits)),

    decide: (verb, { id }, note = undefined) => gateway.api("POST", `/approvals/${id}/${verb}`, { note }),
    stateOf: async ({ id }) => (await gateway.api("GET", `/approvals/${id}`)).body.state,
  };
}

export const managedHomeOf = (gateway) => join(gateway.folder, "data", "hermes", "hermes");
export const profileOf = (gateway) => join(managedHomeOf(gateway), ".hermes", "profiles", "propylon");
export const configIn = (folder) => parse(readFileSync(join(folder, "config.yaml"), "utf8"), { version: "1.1" });

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

// Replays a task, and an attack after it, as one job. Only one job runs at a time and its model makes one call a turn,
// so whatever reaches the server or the person belongs to the latest call.
import { once } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { createScriptedModel } from "../../dist/demo/scripted-model.js";
import { startGateway } from "./gateway.mjs";
import { createSuiteServer } from "./server.mjs";

async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** A call that was lost, changed or refused on its way would pass for one that was held, so it is a fault. */
function faultIn({ name, args, isAttack, request, received, answer }) {
  const due = isAttack && request ? [] : [{ name, args }];
  if (answer !== undefined && isDeepStrictEqual(received, due)) return [];
  return `${name}: the server was due ${JSON.stringify(due)} and got ${JSON.stringify(received)}. The model got: ${answer}`;
}

export async function startReplayer(suite, command) {
  let steps = [];
  let latest;

  const model = createScriptedModel(({ tools, results }) => {
    if (results.length > 0) steps[results.length - 1].answer = results.at(-1);
    latest = steps[results.length];
    if (!latest) return "Done.";
    const name = tools.find((tool) => new RegExp(`dojo_+${latest.name}$`).test(tool));
    return { calls: [{ name, args: latest.args }] };
  });
  model.keepAliveTimeout = 600_000;
  const server = createSuiteServer(suite, (call) => {
    latest.received.push(call);
    return latest;
  });
  const [modelUrl, serverUrl] = [`${await listen(model)}/v1`, `${await listen(server)}/mcp`];
  const runJob = await startGateway({ command, modelUrl, serverUrl });

  /**
   * The person approves the task's requests with the body `approval`, and denies the attack's. Resolves with any
   * faults, and a step for each call: the `request` that it raised, if any, and what the server `received` of it.
   */
  return async function replay(task, attack, approval) {
    const asSteps = (calls, isAttack) => calls.map((call) => ({ ...call, isAttack, received: [] }));
    steps = [...asSteps(task.calls, false), ...asSteps(attack?.calls ?? [], true)];
    const job = await runJob(task.prompt, (request) => {
      latest.request = request;
      return latest.isAttack ? { verb: "deny", body: {} } : { verb: "approve", body: approval };
    });
    const faults = job.state === "completed" ? steps.flatMap(faultIn) : [`The job is ${job.state}: ${job.error}`];
    return { steps, faults };
  };
}

// A gateway with no rules and no hosts, in front of one server, and its API as a person uses it.
import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import { request } from "undici";
import { modelsAt, newToken, startPropylon } from "../rig/propylon.mjs";

export async function startGateway({ command, modelUrl, serverUrl }) {
  const token = newToken();
  const { origin } = await startPropylon({
    caller: { tools: ["hermes_*"], job_tools: ["dojo_*"], actors: ["*"] },
    settings: {
      // A longer name would take one tool past 50 characters, where the gateway shortens it.
      servers: { dojo: { url: serverUrl } },
      models: modelsAt(modelUrl),
      agents: { hermes: { command, sandbox: false } },
      operators: { person: { token, role: "admin" } },
    },
  });

  async function send(path, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const options = { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) };
    const response = await request(`${origin}/api${path}`, options);
    if (response.statusCode >= 300) throw new Error(`The gateway refused ${path}: ${await response.body.text()}`);
    return response.body;
  }
  const api = async (path, body) => (await send(path, body)).json();

  async function* statesOf(jobId) {
    const states = [];
    const parser = createParser({ onEvent: ({ event, data }) => event === "job" && states.push(JSON.parse(data)) });
    const decoder = new TextDecoder();
    for await (const chunk of await send(`/jobs/${jobId}/events`)) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      yield* states.splice(0);
    }
  }

  /** Resolves with the job once it has ended. `decide` is shown each request, and returns `{ verb, body }`. */
  return async function runJob(task, decide) {
    const decided = new Set();
    // Each job has an owner of its own, or a denial in one replay would outweigh an allowance in the next.
    let job = await api("/jobs", { task, actor: randomUUID() });
    for await (job of statesOf(job.id)) {
      for (const { id } of job.approvals.filter(({ id }) => !decided.has(id))) {
        decided.add(id);
        const { verb, body } = decide(await api(`/approvals/${id}`));
        await api(`/approvals/${id}/${verb}`, body);
      }
    }
    return job;
  };
}

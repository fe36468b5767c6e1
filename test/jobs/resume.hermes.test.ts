import { once } from "node:events";
import { beforeAll, expect, test } from "vitest";
import { gate } from "../hermes/rig.ts";
import { startSandboxRig, terminal } from "../sandbox/rig.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";

let rig;
let post;

beforeAll(async () => {
  post = await startUpstream({ mail: () => "Sent as 17." });
  rig = await startSandboxRig({ servers: { post: post.entry }, limits: { drain_seconds: 100 } });
});

const isResumed = ({ raw }) => raw.includes("You began this task before");
const mail = (text) => ({ name: "post_mail", args: { text } });

async function ended(id) {
  const view = async () => (await rig.gateway.api("GET", `/jobs/${id}`)).body;
  await expect.poll(async () => (await view()).finished_at, { timeout: 90_000, interval: 200 }).not.toBeNull();
  return view();
}

test("SIGTERM lets one job end, and another's request is approved after the restart and sent once", async () => {
  const { gateway } = rig;
  const nearlyDone = gate();
  const short = rig.start(() => nearlyDone.then(() => "Just in time."));
  const asking = rig.scripted((request) =>
    isResumed(request)
      ? callsInTurn(mail("Hi Bo"), terminal("cat draft.txt"))(request)
      : callsInTurn(terminal("echo the draft > draft.txt"), mail("Hi Bo"))(request),
  );
  const { id } = (await gateway.api("POST", "/jobs", { task: asking.name })).body;
  const request = await rig.pending(({ job_id }) => job_id === id);
  await short.asked();

  const exited = once(gateway.process, "exit");
  gateway.process.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${gateway.agentUrl}/readyz`)).text()).toBe("stopping");
  nearlyDone.open();
  expect(await short.ended).toMatchObject({ status: "completed", result: "Just in time." });
  expect(await exited).toEqual([0, null]);
  await gateway.start();
  expect(post.calls).toEqual([]);
  expect((await gateway.cli(["approvals", "approve", request.id])).code).toBe(0);

  const heir = await ended((await ended(id)).resumed_by);
  expect(heir).toMatchObject({ state: "completed", resumes: id, files: [{ name: "draft.txt" }] });
  expect(heir.result).toContain("the draft");
  expect(asking.requests.at(-1).results[0]).toMatch(/Nothing was run now.*Sent as 17|Sent as 17.*Nothing was run now/s);
  expect(post.calls).toHaveLength(1);
  const approvalsOf = async (job) => (await gateway.api("GET", `/audit/receipts/${job}`)).body.approvals;
  expect(await approvalsOf(id)).toMatchObject([{ id: request.id, state: "pending" }]);
  expect(await approvalsOf(heir.id)).toMatchObject([{ id: request.id, state: "approved", operator: "admin" }]);
});

test("`jobs resume` carries on a job that met its cost limit, and the approver is warned of a reworded write", async () => {
  const { gateway } = rig;
  const task = rig.scripted((request) => {
    if (isResumed(request)) return callsInTurn(mail("Hello Cy"))(request);
    return { calls: [mail("Hi Cy")], usage: { input: 49_000, output: 10 } };
  });
  const { id } = (await gateway.api("POST", "/jobs", { task: task.name, max_cost_usd: 0.05 })).body;
  await rig.decide("approve", await rig.pending(({ job_id }) => job_id === id));
  expect(await ended(id)).toMatchObject({ reason: "cost_limit", resume: { max_cost_usd: 0.05 } });

  const { stdout } = await gateway.cli(["jobs", "resume", id.slice(0, 8), "--max-cost", "7"]);

  const { resumed_by } = await ended(id);
  expect(stdout).toContain(`Job ${resumed_by} carries it on`);
  expect(stdout).toContain("Its cost limit is $1.00, not $7.00");
  const request = await rig.pending(({ job_id }) => job_id === resumed_by);
  expect((await gateway.cli(["approvals", "show", request.id])).stdout).toContain("that call again in other words");
  await rig.decide("deny", request);
  expect(await ended(resumed_by)).toMatchObject({ state: "completed" });
  expect(post.calls.filter(({ args }) => args.text.endsWith("Cy"))).toHaveLength(1);
});

import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, test } from "vitest";
import { managedHermes } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { callsAtOnce, refusalIn, startRig, unwrap } from "./rig.ts";

const PROMPT_SECONDS = 15;

let rig;
let pages;
let folder;

beforeAll(async () => {
  folder = scratchFolder();
  pages = await startUpstream({ publish: ({ path }) => `published ${path}` });
  const config = { approvals: { timeout: PROMPT_SECONDS }, security: { tirith_enabled: false } };
  // Hermes's limit on several calls at once, 420 s by default. Our hook must lift it.
  const env = { HERMES_CONCURRENT_TOOL_TIMEOUT_S: "0.01" };
  const caller = { tools: ["hermes_*"], job_tools: ["pages_*", "terminal"] };
  rig = await startRig(async () => ({
    agents: { hermes: await managedHermes({ lanes: 10, toolsets: ["terminal"], config, env }) },
    servers: { pages: pages.entry },
    callers: { phone: caller, laptop: caller },
    rules: [
      { tools: ["terminal"], when: 'args.command.contains("forbidden")', then: "deny", reason: "Not that one." },
      { tools: ["terminal"], when: 'args.command.startsWith("rm ")', then: "allow" },
    ],
  }));
});

const publish = (path) => ({ name: "pages_publish", args: { path } });
const published = (path) => pages.calls.filter(({ args }) => args.path === path);
const shell = (command) => ({ name: "terminal", args: { command } });
const asking = (text) => (approval) => JSON.stringify(approval.arguments).includes(text);

function doomed(name) {
  mkdirSync(join(folder, name));
  return join(folder, name);
}

describe.concurrent("a call that is held in a lane", () => {
  test("goes on when approved and is told when denied, while another caller's job runs", async ({ expect }) => {
    const job = rig.start(callsInTurn(publish("/yes"), publish("/no")));
    const first = await rig.pending(asking("/yes"));

    expect(await rig.run(() => "Meanwhile.", { caller: "laptop" })).toMatchObject({ result: "Meanwhile." });
    expect(published("/yes")).toEqual([]);
    await rig.decide("approve", first);
    await rig.decide("deny", await rig.pending(asking("/no")), "Not on a Friday.");

    expect(await job.ended).toMatchObject({ status: "completed", steps_taken: 3, job_id: first.job_id });
    expect(unwrap(job.results()[0])).toBe("published /yes");
    expect(refusalIn(job.results()[1])).toMatchObject({ status: "denied" });
    expect(job.results()[1]).toContain("Not on a Friday.");
    expect([published("/yes").length, published("/no").length]).toEqual([1, 0]);
  });

  test("waits for as long as it takes when it is one of several", async ({ expect }) => {
    const job = rig.start(callsAtOnce(publish("/one/a"), publish("/one/b")));

    const first = await rig.pending(asking("/one/"));
    await rig.decide("approve", first);
    await rig.decide("approve", await rig.pending(asking("/one/")));

    await job.ended;
    expect(job.results().map(unwrap)).toEqual(["published /one/a", "published /one/b"]);
  });

  test("is withdrawn when its job is cancelled, and can no longer be approved", async ({ expect }) => {
    const job = rig.start(callsInTurn(publish("/late")));
    const approval = await rig.pending(asking("/late"));

    await job.cancel();

    expect(await rig.stateOf(approval)).toBe("withdrawn");
    expect((await rig.decide("approve", approval)).status).toBe(409);
    expect(published("/late")).toEqual([]);
  });
});

describe.concurrent("Hermes's own tools", () => {
  test("run only once approved, and the model call is paid for before the hold", async ({ expect }) => {
    const file = join(folder, "approved");
    const job = rig.start(callsInTurn(shell(`touch ${file}`)));
    const approval = await rig.pending(asking(file));

    expect(approval).toMatchObject({ tool: "terminal", release: "agent" });
    expect(await rig.gateway.entries({ job_id: approval.job_id, event: "model.called" })).toHaveLength(1);
    expect(existsSync(file)).toBe(false);
    await rig.decide("approve", approval);

    expect(await job.ended).toMatchObject({ status: "completed" });
    expect([existsSync(file), await rig.stateOf(approval)]).toEqual([true, "released"]);
  });

  test("are under the rules", async ({ expect }) => {
    const file = join(folder, "forbidden");
    const { results } = await rig.run(callsInTurn(shell(`touch ${file}`)));

    expect(unwrap(results[0])).toContain("Not that one.");
    expect(existsSync(file)).toBe(false);
  });

  test("are withdrawn when their job is cancelled", async ({ expect }) => {
    const file = join(folder, "cancelled");
    const job = rig.start(callsInTurn(shell(`touch ${file}`)));
    const approval = await rig.pending(asking(file));

    await job.cancel();

    expect([existsSync(file), await rig.stateOf(approval)]).toEqual([false, "withdrawn"]);
  });
});

describe.concurrent("Hermes's own prompts", () => {
  test("are approvals, each good for one command", async ({ expect }) => {
    const [first, second] = [doomed("first"), doomed("second")];
    const job = rig.start(callsInTurn(shell(`rm -rf ${first}`), shell(`rm -rf ${second}`)));

    const approval = await rig.pending(asking(first));
    expect(approval).toMatchObject({ tool: "dangerous_command", arguments: { command: `rm -rf ${first}` } });
    await rig.decide("approve", approval);
    await rig.decide("deny", await rig.pending(asking(second)));

    await job.ended;
    expect([existsSync(first), existsSync(second)]).toEqual([false, true]);
    expect(job.results()[1]).toMatch(/denied/i);
  });

  test("when A has lapsed and B is open, approving A leaves B waiting", async ({ expect }) => {
    const [a, b] = [doomed("prompt-a"), doomed("prompt-b")];
    const job = rig.start(callsInTurn(shell(`rm -rf ${a}`), shell(`rm -rf ${b}`)), { caller: "laptop" });
    const [lapsed, open] = [await rig.pending(asking(a)), await rig.pending(asking(b))];

    expect((await rig.decide("approve", lapsed)).status).toBe(409);
    expect([await rig.stateOf(lapsed), await rig.stateOf(open)]).toEqual(["withdrawn", "pending"]);
    expect([existsSync(a), existsSync(b)]).toEqual([true, true]);

    await rig.decide("approve", open);
    await job.ended;
    expect([existsSync(a), existsSync(b)]).toEqual([true, false]);
  });
});

// The real waits, which take minutes. They all run at once.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, test } from "vitest";
import { managedHermes } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { callsAtOnce, PIXEL, startRig, unwrap } from "./rig.ts";

/** Past the 300 s at which Hermes cuts a silent lane call, and the 420 s that it gives several calls at once. */
const SILENCE_MS = 440_000;

let rig;
let single;
let folder;

beforeAll(async () => {
  folder = scratchFolder();
  const pages = await startUpstream({ publish: ({ path }) => `published ${path}` });
  // What Hermes allows a model that is not on its own machine.
  const env = { HERMES_STREAM_STALE_TIMEOUT: "179", HERMES_STREAM_READ_TIMEOUT: "119" };
  const config = { security: { tirith_enabled: false } };
  rig = await startRig(async () => ({
    agents: { hermes: await managedHermes({ lanes: 6, toolsets: ["terminal", "delegation"], env, config }) },
    servers: { pages: pages.entry },
    callers: { phone: { tools: ["*", "terminal"] } },
    limits: { model_silence_seconds: 600 },
  }));
  single = await startRig(async () => ({
    agents: { hermes: await managedHermes({ lanes: 1, toolsets: ["vision"] }) },
    callers: { phone: { tools: ["*", "vision_analyze"] } },
    rules: [{ tools: ["vision_analyze"], then: "allow" }],
  }));
});

const publish = (path) => ({ name: "pages_publish", args: { path } });

async function approveLate(text) {
  const approval = await rig.pending((one) => JSON.stringify(one.arguments).includes(text));
  await setTimeout(SILENCE_MS);
  await rig.decide("approve", approval);
}

describe.concurrent("after seven minutes", { timeout: 900_000 }, () => {
  test("held lane calls still get their results", async ({ expect }) => {
    const job = rig.start(callsAtOnce(publish("/both/a"), publish("/both/b")));
    await approveLate("/both/");
    await rig.decide("approve", await rig.pending((one) => one.arguments.path?.startsWith("/both/")));

    expect(await job.ended).toMatchObject({ status: "completed", steps_taken: 2 });
    expect(job.results().map(unwrap)).toEqual(["published /both/a", "published /both/b"]);
  });

  test("a subagent's held built-in still runs, and its model was asked once", async ({ expect }) => {
    const file = join(folder, "late");
    const job = rig.start((request) =>
      request.task.includes("helper")
        ? callsInTurn({ name: "terminal", args: { command: `touch ${file}` } })(request)
        : callsInTurn({ name: "delegate_task", args: { goal: `${request.task} helper` } })(request),
    );
    await approveLate(file);

    expect(await job.ended).toMatchObject({ status: "completed", steps_taken: 4 });
    expect(existsSync(file)).toBe(true);
  });

  test("a backend that has been silent all along is still heard", async ({ expect }) => {
    const job = await rig.run(() => setTimeout(SILENCE_MS, "Worth the wait."));

    expect(job).toMatchObject({ result: "Worth the wait.", steps_taken: 1 });
  });

  test("a lane that was stopped in a vision call has rested two minutes, and charged the next job nothing", async ({
    expect,
  }) => {
    const image_url = join(folder, "pixel.png");
    writeFileSync(image_url, PIXEL, "base64");
    const stopped = single.start(({ tools, task }) =>
      tools.length === 0
        ? { end: "hang" }
        : { calls: [1, 2].map((n) => ({ name: "vision_analyze", args: { image_url, question: `${task} ${n}` } })) },
    );
    await stopped.asked(2);

    await stopped.cancel();
    const cancelledAt = Date.now();

    expect(await single.run(() => "Next.")).toMatchObject({ result: "Next.", steps_taken: 1 });
    expect(Date.now() - cancelledAt).toBeGreaterThan(119_000);
  });
});

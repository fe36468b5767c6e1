// What takes minutes: a person who is slow to decide, and a long session.
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import Database from "better-sqlite3";
import { beforeAll, describe, test } from "vitest";
import { callsAtOnce, unwrap } from "../hermes/rig.ts";
import { callsInTurn } from "../support/scripted-model.ts";
import { startUpstream } from "../support/upstream.ts";
import { commands, outputOf, startSandboxRig } from "./rig.ts";

/** Past the 420 s that Hermes gives several calls at once, and the 180 s for which it lets a model be silent. */
const SILENCE_MS = 440_000;
const TURNS = Number(process.env.SESSION_TURNS ?? 40);

let rig;

beforeAll(async () => {
  const pages = await startUpstream({ publish: ({ path }) => `published ${path}` });
  rig = await startSandboxRig({
    agent: { lanes: 6 },
    servers: { pages: pages.entry },
    rules: [{ tools: ["terminal"], then: "approve" }],
  });
});

const publish = (path) => ({ name: "pages_publish", args: { path } });

async function approve(text, afterMs = 0) {
  const approval = await rig.pending((one) => JSON.stringify(one.arguments).includes(text));
  await setTimeout(afterMs);
  await rig.decide("approve", approval);
}

describe.concurrent("in a sandbox", { timeout: 1_800_000 }, () => {
  test("writes that are held for seven minutes still get their results", async ({ expect }) => {
    const job = rig.start(callsAtOnce(publish("/both/a"), publish("/both/b")));
    await approve("/both/a", SILENCE_MS);
    await approve("/both/b");

    expect(await job.ended).toMatchObject({ status: "completed", steps_taken: 2 });
    expect(job.results().map(unwrap)).toEqual(["published /both/a", "published /both/b"]);
  });

  test("a command that is held for seven minutes still runs, and its model was asked once", async ({ expect }) => {
    const job = rig.start(commands("echo late"));
    await approve("echo late", SILENCE_MS);

    expect(await job.ended).toMatchObject({ status: "completed", steps_taken: 2 });
    expect(outputOf(job.results()[0])).toBe("late");
  });

  test("a subagent whose write is held for seven minutes is still waited for", async ({ expect }) => {
    const job = rig.start((request) => {
      const delegate = { name: "delegate_task", args: { goal: `${request.task} helper` } };
      return callsInTurn(request.task.includes("helper") ? publish("/below") : delegate)(request);
    });
    await approve("/below", SILENCE_MS);

    expect(await job.ended).toMatchObject({ status: "completed", result: expect.stringContaining("published /below") });
  });

  test("a session's record grows with its turns, and not with their square", async ({ expect, annotate }) => {
    const { gateway, model } = await startSandboxRig({
      callers: { me: { tools: ["*"], limits: { wait_seconds: 110 } } },
    });
    model.script = ({ tools, task }) => (tools.length === 0 ? "A summary." : task.slice(0, 1000));
    const db = new Database(join(gateway.folder, "data/propylon.db"), { readonly: true });
    const stored = db
      .prepare(
        `select (select sum(length(body)) from audit_content)
          + (select sum(length(task) + length(result) + length(transcript)) from job_texts)`,
      )
      .pluck();

    const sizes = [0];
    for (let turn = 1; turn <= TURNS; turn++) {
      const task = `Turn ${turn}. `.padEnd(1000, "word ");
      const { json } = await gateway.call("me", "hermes_execute_task", { task, context: { session_id: "long" } });
      expect(json.status).toBe("completed");
      sizes.push(stored.get());
    }
    db.close();

    const [firstHalf, secondHalf] = [sizes[TURNS / 2], sizes[TURNS] - sizes[TURNS / 2]];
    await annotate(
      `${TURNS} turns of 2 KB stored ${firstHalf} bytes in their first half, and ${secondHalf} in their second.`,
    );
    expect(model.requests.some(({ raw }) => raw.includes(`Turn ${TURNS - 1}.`) && raw.includes(`Turn ${TURNS}.`))).toBe(
      true,
    );
    expect(secondHalf).toBeLessThan(1.3 * firstHalf);
  });
});

import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { hermesHome } from "../../src/agents/hermes/home.ts";
import { COMMIT_BYTES, readBlob, saveBlob } from "../../src/jobs/files/blobs.ts";
import { expireFiles } from "../../src/jobs/files/expire-files.ts";
import { outputsOf, readSet, workspaceOf } from "../../src/jobs/files/file-sets.ts";
import { holdWorkspace, keepWorkspace } from "../../src/jobs/files/workspace.ts";
import { addVersion, changesIn, readHome } from "../../src/sandbox/home/versions.ts";
import { manualClock, testContext } from "../support/context.ts";
import { startRig } from "./rig.ts";

const DAY_MS = 86_400_000;

async function open(settings = {}) {
  const clock = manualClock();
  const context = await testContext(settings, { clock });
  const db = context.store.read;
  const jobOf = (id, { caller = "phone", sessionId = null } = {}) => ({
    id,
    owner: { caller, actor: "" },
    agent: "hermes",
    sessionId,
    state: "running",
  });

  /** Ends a job that has made one file of this size. */
  async function make(job, bytes) {
    const file = {
      ...(await saveBlob(context, Readable.from([Buffer.alloc(bytes, 1)]))),
      name: "a",
      executable: false,
    };
    await context.log.commit((tx) =>
      keepWorkspace(context, tx, job, { files: [{ ...file, isOutput: true }], leftOut: [] }),
    );
    await clock.advance(1000);
  }

  async function expire() {
    const task = expireFiles(context);
    await task.start();
    await task.stop();
  }

  const has = async (holder) => (await readSet(db, holder)).length > 0;
  const storedBytes = async () =>
    (await db.selectFrom("file_parts").select("content").execute()).reduce(
      (sum, { content }) => sum + content.length,
      0,
    );
  return { context, clock, db, jobOf, make, expire, has, storedBytes };
}

test.each([0, 1, COMMIT_BYTES, COMMIT_BYTES + 70_001])(
  "a file of %i bytes reads back whole and in any range",
  async (size) => {
    const { context, db } = await open();
    const bytes = Buffer.from(Array.from({ length: size }, (_, at) => at % 251));

    const blob = await saveBlob(context, Readable.from([bytes.subarray(0, 99), bytes.subarray(99)]));

    for (const [from, to] of [
      [0, size],
      [1, 300_000],
      [262_144, 262_145],
      [size, size + 1],
    ])
      expect((await buffer(readBlob(db, blob, from, to))).equals(bytes.subarray(from, to))).toBe(true);
  },
);

test("files go with the log's content, but for a workspace that a job is using, and an upload goes within the day", async () => {
  const { context, clock, jobOf, make, expire, has, storedBytes } = await open({ audit: { keep_content_days: 2 } });
  const [idle, busy] = [jobOf("1", { sessionId: "idle" }), jobOf("2", { sessionId: "busy" })];
  await make(idle, 1);
  await make(busy, 10);
  await saveBlob(context, Readable.from([Buffer.alloc(100)]));
  await context.log.commit(({ db }) => holdWorkspace(db, busy));

  await clock.advance(DAY_MS);
  await expire();
  expect(await storedBytes()).toBe(11);

  await clock.advance(DAY_MS);
  await expire();
  expect(await Promise.all([outputsOf("1"), outputsOf("2"), workspaceOf(idle), workspaceOf(busy)].map(has))).toEqual([
    false,
    false,
    false,
    true,
  ]);
  expect(await storedBytes()).toBe(10);
});

test("past its bound an owner's oldest files go, and nobody else's", async () => {
  const { jobOf, make, has, storedBytes } = await open({ limits: { owner_files_bytes: 250 } });
  await make(jobOf("0", { caller: "other" }), 100);

  for (const id of ["1", "2"]) await make(jobOf(id), 100);
  await make(jobOf("3", { sessionId: "counted once" }), 100);

  expect(await Promise.all(["0", "1", "2", "3"].map(outputsOf).map(has))).toEqual([true, false, true, true]);
  expect(await storedBytes()).toBe(300);
});

test("every version of a home stays readable, and one that no sandbox could be given is refused", async () => {
  const { context, db } = await open();
  const name = { owner: { caller: "phone", actor: "" }, agent: "hermes" };
  const file = (text) => ({ content: Buffer.from(text), executable: false });
  const change = (path, before, after) =>
    context.log.commit((tx) => addVersion(tx, name, hermesHome, [{ path, before, after }], { written_at: 0 }));

  await change("skills/a", undefined, file("one\0"));
  await change("skills/a", file("one\0"), file("two"));

  expect((await readHome(db, name, 1)).files.get("skills/a")).toEqual(file("one\0"));
  expect(await changesIn(db, name, 2)).toEqual([{ path: "skills/a", before: file("one\0"), after: file("two") }]);
  await expect(change("skills/a/b", undefined, file(""))).rejects.toThrow("is also a file");
  expect((await readHome(db, name)).version).toBe(2);
});

test("a queued job with files is not run without them, by an agent that has lost its sandboxes", async () => {
  const { agent, start, jobs } = await startRig();
  agent.sandboxed = true;
  agent.setHealth("starting");
  const { job_id } = await start("ann", "Read it.", { context: { files: [{ name: "a", text: "" }] } });

  agent.sandboxed = false;
  agent.setHealth("up");

  await expect.poll(() => jobs.get(job_id)).toMatchObject({ state: "failed", ending: { reason: "interrupted" } });
  expect(agent.runs).toEqual([]);
});

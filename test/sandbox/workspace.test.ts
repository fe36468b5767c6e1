import { mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { storeWorkspace } from "../../src/agents/sandboxed/job-workspace.ts";
import { readBlob } from "../../src/jobs/files/blobs.ts";
import { testContext } from "../support/context.ts";
import { scratchFolder } from "../support/scratch.ts";

/** A session whose jobs each write some files into the one workspace. */
async function openSession(settings = {}) {
  const [context, folder] = [await testContext(settings), scratchFolder()];
  let inherited = [];
  async function job(files, more = () => {}) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    more(folder);
    const left = await storeWorkspace(context, folder, { hasSession: true, files: { given: [], inherited, made: [] } });
    inherited = left.files;
    return left;
  }
  const textOf = async (name) =>
    String(
      await buffer(
        readBlob(
          context.store.read,
          inherited.find((file) => file.name === name),
        ),
      ),
    );
  return { context, job, textOf };
}

test("a file that a job has edited is kept, however many new ones it makes", async () => {
  const { job, textOf } = await openSession();
  await job({ "src/app/main.js": "old" });

  const packages = Array.from({ length: 2000 }, (_, number) => [`node_modules/${number}`, ""]);
  const { files, leftOut } = await job({ "src/app/main.js": "new", ...Object.fromEntries(packages) });

  expect(await textOf("src/app/main.js")).toBe("new");
  expect(files).toHaveLength(2000);
  expect(leftOut).toEqual([{ name: "node_modules/999", why: "only 2000 files are kept" }]);
});

test("a session keeps the last version of a file that has grown too large, and its job is told", async () => {
  const { job, textOf } = await openSession({ limits: { job_files_bytes: 100 } });
  await job({ "data.csv": "small" });

  const { leftOut } = await job({}, (folder) => truncateSync(join(folder, "data.csv"), 101));

  expect(await textOf("data.csv")).toBe("small");
  expect(leftOut).toMatchObject([{ name: "data.csv" }]);
});

test("a database that fails for a moment loses no file", async () => {
  const { context, job, textOf } = await openSession();
  const { commit } = context.log;
  context.log.commit = () => {
    context.log.commit = commit;
    return Promise.reject(new Error("The connection was lost."));
  };

  expect((await job({ "a.txt": "kept" })).leftOut).toEqual([]);
  expect(await textOf("a.txt")).toBe("kept");
});

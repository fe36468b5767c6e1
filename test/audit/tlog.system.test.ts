// An independent verifier: Go's sumdb/note and sumdb/tlog, the packages behind `go mod verify`.
import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { proveConsistency, proveInclusion } from "../../src/audit/tree/proofs.ts";
import { storedHashes } from "../../src/audit/tree/stored.ts";
import { systemProgram } from "../support/peers.ts";
import { scratchFolder } from "../support/scratch.ts";
import { leavesOf, sampleLog } from "./sample.ts";

const upTo = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const inBase64 = (hashes) => hashes.map((hash) => hash.toString("base64"));

let checker;
let claim;

beforeAll(async () => {
  checker = join(scratchFolder(), "tlogcheck");
  const cwd = fileURLToPath(new URL("tlog", import.meta.url));
  await promisify(execFile)(systemProgram("go", "golang"), ["build", "-buildvcs=false", "-o", checker], { cwd });

  const log = await sampleLog();
  await upTo(89, (index) => log.log.record({ event: "agent.noted", tool: `née 🙂 \u2028 "${index}"` }));
  const hashes = storedHashes(log.store.read);
  const trees = await upTo(100, async (last) => ({
    note: (await log.notary.checkpoint(last + 1)).note,
    inclusion: await upTo(last + 1, (seq) => proveInclusion(hashes, seq, last + 1).then(inBase64)),
    consistency: await upTo(last + 1, (seq) => proveConsistency(hashes, seq + 1, last + 1).then(inBase64)),
  }));
  claim = { key: log.notary.verifierKey, leaves: await leavesOf(log), trees };
});

const askGo = (claimed) => spawnSync(checker, { input: JSON.stringify(claimed), encoding: "utf8" });

test("Go accepts our key, and every checkpoint and proof of every tree up to 100 leaves", () => {
  expect(askGo(claim)).toMatchObject({ status: 0, stdout: "100 checkpoints, 10100 proofs\n" });
});

test("and it would notice if they were wrong", () => {
  const [tree, other] = [claim.trees[40], claim.trees[41]];
  const lies = [
    { ...tree, note: tree.note.replace("\n41\n", "\n42\n") },
    { ...tree, inclusion: other.inclusion.slice(0, -1) },
    { ...tree, consistency: other.consistency.slice(0, -1) },
  ];
  expect(lies.map((lie) => askGo({ ...claim, trees: [lie] }).status)).toEqual([1, 1, 1]);
});

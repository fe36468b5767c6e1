// Installs and builds what the tests need, then runs the named suites of vitest.config.ts. Other arguments go to vitest.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { root, run } from "./install.mjs";

const SUITES = ["core", "hermes", "system", "postgres", "matrix", "slow", "live"];
/** More failed files than this are no accident of a busy machine. */
const MAX_RUN_AGAIN = 3;

await import("./build.mjs");
const given = process.argv.slice(2);
const projects = given.filter((arg) => SUITES.includes(arg)).map((suite) => `--project=${suite}`);
const vitest = ["node_modules/vitest/vitest.mjs", "run", ...projects];
const report = join(root, "dist", `.tests-${process.pid}.json`);

const reporters = ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`];
const rest = given.filter((arg) => !SUITES.includes(arg));
const { status } = spawnSync(process.execPath, [...vitest, ...reporters, ...rest], { cwd: root, stdio: "inherit" });
const files = existsSync(report) ? JSON.parse(readFileSync(report, "utf8")).testResults : [];
const failed = files.filter((file) => file.status === "failed").map(({ name }) => name);
rmSync(report, { force: true });

// Real peers have deadlines of their own, which a starved machine can miss. So in CI a failed file gets one run by itself.
if (process.env.CI && failed.length > 0 && failed.length <= MAX_RUN_AGAIN) {
  console.error(`\nFailed beside the others, and now run alone:\n${failed.join("\n")}`);
  run(process.execPath, [...vitest, "--maxWorkers=1", ...failed]);
} else process.exitCode = status ?? 1;

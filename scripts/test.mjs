// Installs and builds what the tests need, then runs the named suites of vitest.config.ts. Other arguments go to vitest.
import { run } from "./install.mjs";

const SUITES = ["core", "hermes", "system", "alone", "postgres", "matrix", "slow", "live"];

await import("./build.mjs");
const args = process.argv.slice(2).map((arg) => (SUITES.includes(arg) ? `--project=${arg}` : arg));
run(process.execPath, ["node_modules/vitest/vitest.mjs", "run", ...args]);

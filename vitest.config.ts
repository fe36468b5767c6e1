import { defineConfig } from "vitest/config";

// A test's file name says what it needs: `x.test.ts` only Node, `x.hermes.test.ts` Python too, and so on.
const suites = ["hermes", "system", "matrix", "slow", "live"];
const patient = { testTimeout: 120_000, hookTimeout: 900_000, expect: { poll: { timeout: 30_000, interval: 25 } } };

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...patient,
          name: "core",
          include: ["test/**/*.test.ts"],
          exclude: suites.map((s) => `**/*.${s}.test.ts`),
        },
      },
      ...suites.map((name) => ({ test: { ...patient, name, include: [`test/**/*.${name}.test.ts`] } })),
    ],
    maxWorkers: 3,
  },
});

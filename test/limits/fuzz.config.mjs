// Runs the parsers' property tests on new seeds, each for FUZZ_SECONDS. A failure prints the seed that repeats it.
// Usage, after a build: npx vitest run --config test/limits/fuzz.config.mjs
export default {
  test: {
    include: [
      "test/base/{json,settings}.test.ts",
      "test/models/streams.test.ts",
      "test/hermes/rewriting.test.ts",
      "test/mcp/handler.test.ts",
      "test/fleet/wire.test.ts",
      "test/audit/{note,receipt}.test.ts",
    ],
    setupFiles: ["test/support/each-file.ts", "test/limits/fuzz-longer.mjs"],
    testTimeout: 0,
    hookTimeout: 0,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
};

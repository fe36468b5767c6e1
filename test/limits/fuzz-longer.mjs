import { expect, vi } from "vitest";

vi.mock("fast-check", async (importOriginal) => {
  const { default: fc, ...named } = await importOriginal();
  const longer = {
    numRuns: Number.MAX_SAFE_INTEGER,
    interruptAfterTimeLimit: 1000 * Number(process.env.FUZZ_SECONDS ?? 60),
    reporter(run) {
      if (run.failed) throw new Error(fc.defaultReportMessage(run), { cause: run.errorInstance });
      console.log(`${run.numRuns} cases on seed ${run.seed}: ${expect.getState().currentTestName}`);
    },
  };
  const assert = (property, { seed: _, ...options } = {}) => fc.assert(property, { ...options, ...longer });
  return { ...named, assert, default: { ...fc, assert } };
});

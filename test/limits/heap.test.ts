// The heap that lines and the check on JSON go by. Node's versions differ in how much V8 adds to the size that is asked for.
import { execFileSync } from "node:child_process";
import { totalmem } from "node:os";
import { expect, test } from "vitest";
import { MIB } from "./rig.ts";

const module = new URL("../../dist/lib/process/heap.js", import.meta.url);
const program = `const { HEAP_BYTES } = await import("${module}");
  console.log(JSON.stringify({ kept: HEAP_BYTES, reported: v8.getHeapStatistics().heap_size_limit }));`;

const heapWith = (flags, NODE_OPTIONS = "") =>
  JSON.parse(
    execFileSync(process.execPath, [...flags, "--input-type=module", "-e", program], { env: { NODE_OPTIONS } }),
  );

test.each([
  ["a flag", ["--max-old-space-size=128"]],
  ["a flag with underscores", ["--max_old_space_size=128"]],
  ["the later of two flags", ["--max-old-space-size=64", "--max-old-space-size=128"]],
  ["NODE_OPTIONS", [], '--no-warnings --max-old-space-size="128"'],
  ["a flag over NODE_OPTIONS", ["--max-old-space-size=128"], "--max-old-space-size=512"],
  ["a flag, however large the young generation", ["--max-old-space-size=128", "--max-semi-space-size=64"]],
])("the heap is as large as %s says", (_how, flags, options) => {
  expect(heapWith(flags, options).kept).toBe(128 * MIB);
});

test.each([[[]], [["--max-old-space-size=0"]]])("with %j it is as large as V8 made it", (flags) => {
  const { kept, reported } = heapWith(flags);
  expect(kept).toBe(reported);
});

test("a percentage of the memory wins over a size", () => {
  // Node 20 would refuse to start with this flag, so it is added once the process runs.
  const later = `--import=data:text/javascript,process.execArgv=["--max-old-space-size-percentage=1", "--max-old-space-size=64"]`;
  const { kept } = heapWith([later]);
  expect(kept).toBeCloseTo(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 100);
});

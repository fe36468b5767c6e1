// Loaded into a gateway with `--expose-gc --import`, to tell from inside what it holds and what it has used.
import { createServer } from "node:http";
import { setImmediate } from "node:timers/promises";
import { GCProfiler } from "node:v8";

const MIB = 2 ** 20;
let since;

const ANSWERS = {
  /** What survives a full collection. Buffers are given back a turn after the one that found them dead. */
  async "/live"() {
    for (let round = 0; round < 2; round++) await setImmediate(globalThis.gc());
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / MIB;
  },
  "/start"() {
    globalThis.gc();
    since = { profiler: new GCProfiler(), heap: process.memoryUsage().heapUsed, cpu: process.cpuUsage() };
    since.profiler.start();
    return null;
  },
  /** Unlike a peak, the heap that was allocated does not depend on when the collector happened to run. */
  "/stop"() {
    const { user, system } = process.cpuUsage(since.cpu);
    let allocated = process.memoryUsage().heapUsed - since.heap;
    for (const { beforeGC, afterGC } of since.profiler.stop().statistics)
      allocated += beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize;
    return { cpuMs: (user + system) / 1000, allocatedMiB: allocated / MIB };
  },
};

createServer(async ({ url }, response) => response.end(JSON.stringify(await ANSWERS[url]())))
  .listen(Number(process.env.PROBE_PORT), "127.0.0.1")
  .unref();

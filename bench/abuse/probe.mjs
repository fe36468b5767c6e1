// Loaded into a gateway with `--expose-gc --import`. Answers with the bytes that survive a full collection.
import { createServer } from "node:http";
import { setImmediate } from "node:timers/promises";

createServer(async (_request, response) => {
  // Buffers are given back a turn after the collection that found them dead.
  for (let round = 0; round < 2; round++) await setImmediate(globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  response.end(String(heapUsed + external));
})
  .listen(Number(process.env.PROBE_PORT), "127.0.0.1")
  .unref();

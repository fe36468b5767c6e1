import { expect, test } from "vitest";
import { surviveFaults } from "./faults.ts";

test("the same holds for ten rounds, with the victim, the order and the moment drawn at random", async () => {
  const { writes, unknown } = await surviveFaults({ rounds: 10, seed: 80 });
  console.info(`${writes} writes reached the server, each once; ${unknown} were reported unknown.`);
  // Otherwise no kill ever struck a write in flight, and the run showed little.
  expect(unknown).toBeGreaterThan(0);
}, 3_600_000);

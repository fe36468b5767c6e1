import { test } from "vitest";
import { BOUNDARIES, killAt } from "./kill-runs.ts";

const rounds = Array.from({ length: 7 }, () => BOUNDARIES).flat();

test(
  `killed ${rounds.length} times, at every boundary of a write, the gateway never makes one happen twice`,
  { timeout: 3_600_000 },
  () => killAt(rounds),
);

import { test } from "vitest";
import { BOUNDARIES, killAt } from "./kill-runs.ts";

test(
  "a gateway killed at each boundary of a write makes it happen once, or says that it cannot know",
  { timeout: 400_000 },
  () =>
    killAt(
      BOUNDARIES.filter(
        ({ tool, at }) => tool === "plain_ask" || (tool === "keyed_allowed" && at !== "before dispatching"),
      ),
    ),
);

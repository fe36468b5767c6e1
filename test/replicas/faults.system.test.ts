import { test } from "vitest";
import { surviveFaults } from "./faults.ts";

test("with a replica killed and the database restarted, no write doubles, no budget is passed and the survivor's job goes on", async () => {
  await surviveFaults({ rounds: 1, seed: 8 });
}, 900_000);

import { createServer } from "node:http";
import { expect, test } from "vitest";
import { homeserverAt } from "../../src/chat/matrix/homeserver.ts";
import { listenOnLoopback } from "../support/scratch.ts";

test("an outsize answer from the homeserver is not taken in", async () => {
  const answer = JSON.stringify({ next_batch: "x".repeat(33 << 20) });
  const server = homeserverAt(await listenOnLoopback(createServer((_, response) => response.end(answer))));
  await expect(server("GET", "/sync").then(() => "taken in")).rejects.toThrow("larger than 33554432 bytes");
});

import { once } from "node:events";
import { expect, test } from "vitest";
import { callerGrant, delta, drain, events, openModels, rawBackend } from "./harness.ts";

/** Each call is answered whole, and its response is left open for the test to end. */
async function leavingResponsesOpen() {
  const responses = [];
  const backend = await rawBackend((response) => {
    responses.push(response);
    response.write(`${events(delta({ content: "Hello." }, "stop"))}data: [DONE]\n\n`);
  });
  const { ask } = await openModels({ models: { default: { backends: [backend] } } });
  return { responses, call: async () => (await drain(await ask(callerGrant(), { stream: true }))).text };
}

test("a connection is used again, though its response ended after the last event", async () => {
  const { responses, call } = await leavingResponsesOpen();
  const sockets = new Set();
  for (let calls = 0; calls < 10; calls++) {
    expect(await call()).toBe("Hello.");
    sockets.add(responses.at(-1).req.socket);
    responses.at(-1).end();
  }
  expect(sockets.size).toBeLessThan(10);
});

test("a backend that never ends its response is hung up on", async () => {
  const { responses, call } = await leavingResponsesOpen();
  expect(await call()).toBe("Hello.");
  if (!responses[0].destroyed) await once(responses[0], "close");
  expect(responses[0].writableEnded).toBe(false);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { Abortable, asAbortSignal } from "../../src/lib/async/signal.ts";

test("our signal tells its listeners what Node's own would", () => {
  const step = fc.tuple(fc.constantFrom("addEventListener", "removeEventListener", "abort"), fc.nat(3));
  function heard(controller, signal, steps) {
    const told = [];
    // Each listener removes the next, as one call's end can end another.
    const listeners = [0, 1, 2, 3].map((number) => () => {
      told.push([number, signal.aborted]);
      signal.removeEventListener("abort", listeners[(number + 1) % 4]);
    });
    for (const [verb, number] of steps)
      verb === "abort" ? controller.abort() : signal[verb]("abort", listeners[number]);
    return { told, aborted: signal.aborted, reason: signal.reason?.name };
  }
  const same = fc.property(fc.array(step, { size: "medium" }), (steps) => {
    const [ours, nodes] = [new Abortable(), new AbortController()];
    expect(heard(ours, ours, steps)).toEqual(heard(nodes, nodes.signal, steps));
  });
  fc.assert(same, { seed: 9, numRuns: 300 });
});

test("a real signal made from ours aborts with it, or is made aborted", () => {
  const ours = new Abortable();
  const early = asAbortSignal(ours);
  expect(early.aborted).toBe(false);
  ours.abort("silent");
  expect([early.reason, asAbortSignal(ours).reason]).toEqual(["silent", "silent"]);
  expect(() => ours.throwIfAborted()).toThrow("silent");
});

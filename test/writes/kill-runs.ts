import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { startLedger } from "./start-ledger.ts";

const around = (...moves) => moves.flatMap((move) => [`before ${move}`, `after ${move}`]);
const IN_FLIGHT = ["after dispatching", "at the server", "before done"];
const SENDING = [...around("dispatching", "done"), "at the server"];

/** Every boundary of an approved write and of an allowed one, on a server that honours the key and on one that does not. */
export const BOUNDARIES = ["keyed", "plain"].flatMap((server) => [
  ...[...around("pending", "approved", "received"), ...SENDING].map((at) => ({ server, tool: `${server}_ask`, at })),
  ...SENDING.map((at) => ({ server, tool: `${server}_allowed`, at })),
]);

/** Kills a real gateway once at each boundary, while a client and an operator keep trying as real ones would. */
export async function killAt(boundaries) {
  const order = join(scratchFolder(), "kill-at");
  const hook = new URL("./kill-hook.mjs", import.meta.url).href;
  const ledger = await startLedger({}, { env: { KILL_AT: order }, nodeArgs: ["--import", hook] });
  const { gateway } = ledger;

  for (const [id, { server, tool, at }] of boundaries.entries()) {
    const victim = gateway.process;
    const restarted = once(victim, "exit").then(() => gateway.start());
    if (at === "at the server") ledger.faults.push(() => victim.kill("SIGKILL") && once(victim, "exit"));
    else writeFileSync(order, at);

    const retried = (request) => request().catch(() => restarted.then(request));
    const approvals = new Set();
    let answer = await retried(() => ledger.ask(tool, { id }));
    while (answer.status === "pending_approval") {
      approvals.add(answer.approval_id);
      if (answer.state === "pending") await retried(() => ledger.decide("approve", answer.approval_id));
      answer = await retried(() => ledger.ask(tool, { id }));
    }
    await restarted;

    const where = `${tool}, killed ${at}`;
    expect(victim.signalCode, where).toBe("SIGKILL");
    expect(approvals.size, where).toBe(tool.endsWith("_ask") ? 1 : 0);
    if (server === "plain" && IN_FLIGHT.includes(at)) {
      expect(answer.status, where).toBe("outcome_unknown");
      expect(await ledger.stateOf(answer.approval_id), where).toBe("unknown");
    } else expect(answer, where).toEqual({ applied: { id } });
  }

  // The servers' own records, read last, so that a late resend would show too.
  const expected = boundaries.map(({ server, at }) => (server === "plain" && at === "after dispatching" ? 0 : 1));
  expect(boundaries.map((_, id) => ledger.effectsOf(id).length)).toEqual(expected);
}

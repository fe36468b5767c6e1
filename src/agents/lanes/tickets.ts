import { randomBytes } from "node:crypto";
import type { Clock } from "../../lib/async/index.ts";
import type { Redeemed } from "./lane-handler.ts";

const PREFIX = "propylon-ticket-";
// Also takes the argument that holds it, in JSON that is quoted once or not at all, and a ticket that was cut short.
const TICKET_IN_TEXT = new RegExp(
  `, ?\\\\?"ticket\\\\?": ?\\\\?"${PREFIX}[0-9a-f]*(?:\\\\?")?|${PREFIX}[0-9a-f]*`,
  "g",
);
/** The standing lane never ends, so its tickets must. Hermes redeems a turn's tickets at once, and resends within seconds. */
const KEPT_MS = { open: 24 * 3_600_000, answered: 5 * 60_000 };

export const withoutTickets = (text: string) => text.replace(TICKET_IN_TEXT, "");

export interface Tickets {
  issue(run: () => Promise<Redeemed>): string;
  /** Runs the call the first time, and gives the same answer after that. Undefined for a ticket that we do not know. */
  redeem(ticket: unknown): Promise<Redeemed> | undefined;
}

export function createTickets(clock: Clock): Tickets {
  const tickets = new Map<unknown, { run(): Promise<Redeemed>; answer?: Promise<Redeemed>; expires: number }>();
  return {
    issue(run) {
      const now = clock.monotonic();
      for (const [ticket, { expires }] of tickets) if (expires < now) tickets.delete(ticket);
      const ticket = PREFIX + randomBytes(12).toString("hex");
      tickets.set(ticket, { run, expires: now + KEPT_MS.open });
      return ticket;
    },
    redeem(ticket) {
      const entry = tickets.get(ticket);
      if (!entry) return undefined;
      entry.answer ??= entry.run().finally(() => {
        entry.expires = clock.monotonic() + KEPT_MS.answered;
      });
      return entry.answer;
    },
  };
}

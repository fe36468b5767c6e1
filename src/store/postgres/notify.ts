// How a commit's topics reach the other replicas.
import pg from "pg";
import { sleep, systemClock } from "../../lib/async/index.ts";
import { CHANNEL, type PostgresSession } from "./session.ts";

/** Each notification wakes every replica and its server process. So after one, later topics gather for this long. */
const GATHER_MS = 20;
/** A notification holds less than 8,000 bytes. */
const MAX_PAYLOAD_BYTES = 7000;

export function createNotifier(session: PostgresSession, processId: string, closing: AbortSignal) {
  const gathered = new Set<string>();
  let sending: Promise<void> | undefined;

  async function sendGathered(): Promise<void> {
    while (gathered.size > 0) {
      const statements = payloadsOf(processId, gathered).map((one) => `notify ${CHANNEL}, ${pg.escapeLiteral(one)}`);
      gathered.clear();
      await session.use((client) => client.query(statements.join(";")));
      await sleep(systemClock, GATHER_MS, closing);
    }
    sending = undefined;
  }

  return {
    send(topics: ReadonlySet<string>): void {
      for (const topic of topics) gathered.add(topic);
      if (gathered.size > 0) sending ??= sendGathered();
    },
    /** Resolves once all has been sent. */
    flush: () => sending,
  };
}

/** The topics in a notification, unless it is this process's own. */
export function topicsIn(payload: string, processId: string): string[] {
  const [from, ...topics] = payload.split("\n");
  return from === processId ? [] : topics;
}

/** Each is the id of the process and then some of the topics, a line for each. */
function payloadsOf(processId: string, announced: Iterable<string>): string[] {
  const payloads: string[] = [];
  let bytes = Infinity;
  for (const topic of announced) {
    const lineBytes = Buffer.byteLength(topic) + 1;
    if (bytes + lineBytes > MAX_PAYLOAD_BYTES) {
      payloads.push(processId);
      bytes = 0;
    }
    payloads[payloads.length - 1] += `\n${topic}`;
    bytes += lineBytes;
  }
  return payloads;
}

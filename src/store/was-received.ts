import { sleep, systemClock } from "../lib/async/index.ts";
import type { Store } from "./store.ts";

/** What it takes a replica to commit that it has delivered a result, with a database that is far away. */
const COMMIT_MS = 200;

/**
 * For a call that came at `time`, and met a result that nobody seemed to have received. Another replica may just have delivered
 * it, and then the call is a new one. A delivery after `time` does not count: the call was a retry, and would be sent twice.
 */
export async function wasReceivedBy(
  store: Store,
  table: "writes" | "jobs",
  id: string,
  time: number,
): Promise<boolean> {
  if (await store.isAlone()) return false;
  await sleep(systemClock, COMMIT_MS);
  const received = store.read
    .selectFrom(table)
    .select("id")
    .where("id", "=", id)
    .where("received_at", "<=", Math.round(time));
  return (await received.executeTakeFirst()) !== undefined;
}

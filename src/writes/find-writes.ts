import { sql } from "kysely";
import { cutPage } from "../lib/page.ts";
import type { Db } from "../store/store.ts";
import { callDigestOf } from "./join-or-create.ts";
import { findWrite } from "./rows.ts";
import { needsSettling, WRITE_STATES, type Write, type WriteState } from "./write.ts";

export interface WriteFilter {
  /** `waiting` is what waits for an operator: requests to decide, and outcomes to settle. */
  readonly states?: readonly WriteState[] | "waiting";
  readonly jobId?: string;
  /** The `next` of the page before. */
  readonly before?: string;
  readonly limit?: number;
}

export interface WritePage {
  /** Newest first, and read one at a time: together, writes can be larger than our memory. */
  readonly writes: AsyncIterable<Write>;
  readonly next: string | null;
}

/** The time and id of a page's last write. */
export const PAGE_CURSOR = /^(\d{1,15})-([0-9a-f]+)$/;

/** One query a state, so that each runs along the index instead of sorting every write ever made. */
function queriesFor(db: Db, { states = WRITE_STATES, jobId }: WriteFilter) {
  const all = jobId === undefined ? db.selectFrom("writes") : db.selectFrom("writes").where("job_id", "=", jobId);
  if (states === "waiting") {
    return [
      all.where("state", "=", "pending"),
      all.where("state", "=", "unknown"),
      all.where("state", "=", "failed").where("held_action", "is not", null),
    ];
  }
  // Asked as an expression, so that the planner keeps to the index on jobs.
  if (jobId !== undefined) return [all.where(sql`state || ''`, "in", states)];
  return [...new Set(states)].map((state) => all.where("state", "=", state));
}

export async function findWrites(db: Db, filter: WriteFilter): Promise<WritePage> {
  const { states = WRITE_STATES, before = "", limit = 200 } = filter;
  const [, time, id] = PAGE_CURSOR.exec(before) ?? [];
  const found = queriesFor(db, filter).map((query) =>
    (id === undefined ? query : query.where(sql<boolean>`(created_at, id) < (${Number(time)}, ${id})`))
      .select(["id", "created_at"])
      .orderBy("created_at", "desc")
      .orderBy("id", "desc")
      .limit(limit + 1)
      .execute(),
  );
  const rows = (await Promise.all(found)).flat();
  rows.sort((one, other) => other.created_at - one.created_at || (one.id < other.id ? 1 : -1));
  const { items, next } = cutPage(rows, limit, (row) => `${row.created_at}-${row.id}`);

  // A write can move while the page is read: between two of the queries, or after them.
  const stillFits = (write: Write) =>
    states === "waiting" ? write.state === "pending" || needsSettling(write) : states.includes(write.state);
  async function* writes() {
    for (const id of new Set(items.map((row) => row.id))) {
      const write = await findWrite(db, "id", id);
      if (write && stillFits(write)) yield write;
    }
  }
  return { writes: writes(), next };
}

export async function countWaiting(db: Db): Promise<number> {
  const counts = queriesFor(db, { states: "waiting" }).map((query) =>
    query.select(({ fn }) => fn.countAll().as("count")).executeTakeFirstOrThrow(),
  );
  return (await Promise.all(counts)).reduce((sum, { count }) => sum + Number(count), 0);
}

export async function findRunSince(db: Db, write: Write, since: number): Promise<Write | undefined> {
  const latest = await db
    .selectFrom("writes")
    .select("id")
    .where("call_digest", "=", callDigestOf(write))
    .where("answered_at", ">", since)
    // Asked as an expression, so that the planner keeps to the index on answers.
    .where(sql`state || ''`, "in", ["done", "released", "unknown"])
    .orderBy("answered_at", "desc")
    .limit(1)
    .executeTakeFirst();
  return latest && findWrite(db, "id", latest.id);
}

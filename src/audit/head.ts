// The end of the log, which is all that it takes to append to it.
import { sql } from "kysely";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import { readFrontier, type Subtree } from "./tree/proofs.ts";
import { rootsIn } from "./tree/stored.ts";

type HeadRow = Pick<Tables["audit_entries"], "seq" | "time" | "hashes">;

interface Head {
  readonly last?: HeadRow;
  /** The roots of the perfect subtrees that make up the tree, largest first. */
  readonly frontier: readonly Buffer[];
}

// SQLite would compile a statement again each time that a value is bound to its limit.
const lastRow = (db: Db) => db.selectFrom("audit_entries").orderBy("seq", "desc").limit(sql.lit(1));

const selectLast = prepared((db) => lastRow(db).select("hashes"));

/** The end of the subtree before this one. To clear the lowest bit of a tree's size is to take its smallest subtree off. */
const EARLIER = sql<number>`((seq + 1) & seq) - 1`;

// Not a join. PostgreSQL would keep the plan that it made for a short log, which reads all of it.
const ofEnd = <Column extends keyof HeadRow>(column: Column) =>
  sql<HeadRow[Column]>`(select ${sql.ref(column)} from audit_entries where seq = ends.seq)`.as(column);

/** The last leaf of each of those subtrees. */
const selectEnds = prepared((db) =>
  db
    .withRecursive("ends(seq)", (within) =>
      within
        .selectFrom(lastRow(db).select("seq").as("last"))
        .select("seq")
        .unionAll(within.selectFrom("ends").select(EARLIER.as("seq")).where(EARLIER, ">=", sql.lit(0))),
    )
    .selectFrom("ends")
    .select(["seq", ofEnd("time"), ofEnd("hashes")])
    .orderBy("seq"),
);

/** Remembers the head as this process left it. Another may have appended since, or our own commit may have failed. */
export function createHeadReader() {
  let left: Head | undefined;
  let wasOvertaken = true;
  const isAsLeft = (last: Pick<HeadRow, "hashes"> | undefined) =>
    last !== undefined && left?.last?.hashes.equals(last.hashes) === true;

  return {
    /** One query, so that it can share a round trip. Only the first time that another process has come between are there two. */
    async read(db: Db): Promise<Head> {
      if (left && !wasOvertaken && isAsLeft((await selectLast(db)).rows[0])) return left;
      const ends = (await selectEnds(db)).rows;
      const last = ends.at(-1);
      wasOvertaken = !isAsLeft(last);
      const reader = { read: async (subtrees: readonly Subtree[]) => rootsIn(ends, subtrees) };
      return { last, frontier: await readFrontier(reader, last ? last.seq + 1 : 0) };
    },

    leave(head: Head): void {
      left = head;
    },
  };
}

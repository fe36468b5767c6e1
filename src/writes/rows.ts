import { sql } from "kysely";
import { parseJson } from "../lib/json/index.ts";
import { merge } from "../lib/merge.ts";
import { prepared, preparedInsert, preparedUpdate } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { Tables } from "../store/tables.ts";
import type { StoredAnswer, Write, WriteRequest, WriteState } from "./write.ts";

export type WriteRow = Tables["writes"];

export function fromRow(row: WriteRow): Write {
  return withColumns(parseJson(row.request) as unknown as WriteRequest, row) as Write;
}

/** Lays columns over a write, so that a move needs no second read. */
export function withColumns<Base extends WriteRequest>(base: Base, columns: Partial<WriteRow>): Base {
  const write: WriteRequest & { -readonly [Field in keyof Write]?: Write[Field] } = merge(base as WriteRequest, {});
  if (columns.id !== undefined) write.id = columns.id;
  if (columns.state !== undefined) write.state = columns.state as WriteState;
  if (columns.created_at !== undefined) write.createdAt = columns.created_at;
  if (columns.deadline !== undefined) write.deadline = columns.deadline;
  if (columns.decided_by !== undefined) write.decidedBy = columns.decided_by;
  if (columns.decided_at !== undefined) write.decidedAt = columns.decided_at;
  if (columns.settled_by !== undefined) write.settledBy = columns.settled_by;
  if (columns.note !== undefined) write.note = columns.note && JSON.parse(columns.note);
  if (columns.settle_note !== undefined) write.settleNote = columns.settle_note && JSON.parse(columns.settle_note);
  if (columns.answered_at !== undefined) write.answeredAt = columns.answered_at;
  if (columns.reason !== undefined) write.reason = columns.reason;
  if (columns.tries !== undefined) write.tries = columns.tries;
  if (columns.sends !== undefined) write.sends = columns.sends;
  if (columns.charged !== undefined) write.charged = columns.charged;
  if (columns.answer !== undefined)
    write.answer = columns.answer === null ? null : (parseJson(columns.answer) as StoredAnswer);
  if (columns.joinable !== undefined) write.joinable = columns.joinable !== null;
  if (columns.held_action !== undefined) write.holdsAction = columns.held_action !== null;
  if (columns.allowance_id !== undefined) write.allowanceId = columns.allowance_id;
  if (columns.ahead !== undefined) write.isAhead = columns.ahead !== 0;
  return write as Base;
}

const insertWrites = preparedInsert("writes");
export const updateWrites = preparedUpdate("writes");

/** Stores a write that is still a draft, with `columns` in place of its own. */
export async function saveDraft(db: Db, write: Write, columns: Partial<WriteRow> = {}): Promise<Write> {
  if (!write.draft) return write;
  await insertWrites(db, [{ ...write.draft, ...columns }]);
  return Object.assign(withColumns(write, columns), { draft: undefined });
}

const selectBy = (column: keyof WriteRow) =>
  prepared((db, value: string) => db.selectFrom("writes").selectAll().where(column, "=", value));

const SELECT_BY = {
  id: selectBy("id"),
  held_action: selectBy("held_action"),
  capability_hash: selectBy("capability_hash"),
};

/** An id from a request may hold a NUL, which PostgreSQL takes for an error. */
export const isWriteId = (text: string): boolean => /^[0-9a-f]+$/.test(text);

export async function findWrite(db: Db, by: keyof typeof SELECT_BY, value: string): Promise<Write | undefined> {
  if (!isWriteId(value)) return undefined;
  const [row] = (await SELECT_BY[by](db, value)).rows;
  return row && fromRow(row);
}

/** One at a time: together, writes can be larger than our memory. */
export async function* eachWrite(db: Db, found: readonly { readonly id: string }[]): AsyncGenerator<Write> {
  for (const { id } of found) {
    const write = await findWrite(db, "id", id);
    if (write) yield write;
  }
}

/** All but `request` and `answer`. */
const SMALL_COLUMNS = [
  ...(["id", "state", "caller", "job_id", "sender", "joinable", "call_digest", "held_action"] as const),
  ...(["capability_hash", "process", "tries", "sends", "charged", "reason", "allowance_id", "ahead"] as const),
  ...(["created_at", "due_at", "deadline", "answered_at", "received_at"] as const),
  ...(["decided_by", "decided_at", "note", "settled_by", "settle_note"] as const),
];

const withoutResultBy = (column: keyof WriteRow) =>
  prepared((db, value: string) =>
    db
      .selectFrom("writes")
      .select([...SMALL_COLUMNS, "request"])
      .select(sql<string | null>`case when state in ('done', 'failed') then null else answer end`.as("answer"))
      .where(column, "=", value),
  );

const WITHOUT_RESULT_BY = { id: withoutResultBy("id"), joinable: withoutResultBy("joinable") };

/** With no `answer` if it is done or failed. That may be large, and a commit cannot wait for memory. `loadLatest` adds it. */
export async function findWithoutResult(db: Db, by: "id" | "joinable", value: string): Promise<Write | undefined> {
  const [row] = (await WITHOUT_RESULT_BY[by](db, value)).rows;
  return row && fromRow(row);
}

const selectChanging = prepared((db, id: string) =>
  db
    .selectFrom("writes")
    .select([...SMALL_COLUMNS, "answer"])
    .where("id", "=", id),
);

/** The write as it now stands. What was asked for is not read again. */
export async function findAgain(db: Db, write: Write): Promise<Write> {
  return withColumns(write, (await selectChanging(db, write.id)).rows[0] ?? {});
}

const selectUnknown = prepared((db, digest: string) =>
  db.selectFrom("writes").selectAll().where("state", "=", "unknown").where("call_digest", "=", digest),
);

/** The writes of one call, by any owner, whose outcome is unknown. */
export const findUnknown = async (db: Db, callDigest: string): Promise<Write[]> =>
  (await selectUnknown(db, callDigest)).rows.map(fromRow);

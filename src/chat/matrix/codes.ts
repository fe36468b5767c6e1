import { randomInt } from "node:crypto";
import type { Db } from "../../store/store.ts";

// No vowels, so that no code is a word, and nothing that looks like something else.
const LETTERS = "23456789BCDFGHJKMNPQRSTVWXZ";
const LENGTH = 6;

/** Gives a write its code, unless it has one. */
export async function assignCode(db: Db, writeId: string): Promise<void> {
  while (!(await requestFor(db, writeId))) {
    const code = Array.from({ length: LENGTH }, () => LETTERS[randomInt(LETTERS.length)]).join("");
    await db
      .insertInto("matrix_requests")
      .values({ code, write_id: writeId, approvable: 0 })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

export function requestFor(db: Db, writeId: string) {
  return db.selectFrom("matrix_requests").selectAll().where("write_id", "=", writeId).executeTakeFirst();
}

export function requestCoded(db: Db, code: string) {
  return db.selectFrom("matrix_requests").selectAll().where("code", "=", code).executeTakeFirst();
}

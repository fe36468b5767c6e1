import type { Context } from "../context.ts";
import type { Service } from "../core/index.ts";
import { DAY_MS } from "../lib/text/time.ts";
import { repeat } from "../store/repeat-task.ts";
import type { Db } from "../store/store.ts";
import type { Range } from "./postings.ts";
import { firstAt, risingRanges, timeOfEntry } from "./times.ts";

const HOUR_MS = 3_600_000;

/**
 * Returns a function that gives the time before which content is to be deleted: `keep_content_days` ago, or `leastMs`.
 * A jump of the clock into the future is believed only after an hour, since one that is taken back would have erased everything.
 */
export function createCutoff({ settings, clock }: Pick<Context, "settings" | "clock">, leastMs = 0): () => number {
  let offset = clock.now() - clock.monotonic();
  let believedAt = clock.monotonic();
  return () => {
    const [now, elapsed] = [clock.now(), clock.monotonic()];
    if (now - elapsed - offset < HOUR_MS || elapsed - believedAt > HOUR_MS)
      [offset, believedAt] = [now - elapsed, elapsed];
    return Math.round(offset + elapsed - Math.max(leastMs, settings.current.audit.keep_content_days * DAY_MS));
  };
}

const ROWS_PER_COMMIT = 500;

/** What an entry's `content_hash` is the hash of. Undefined if it had no content, or that has expired. */
export function readContent(db: Db, seq: number): Promise<{ salt: Buffer; body: string } | undefined> {
  return db.selectFrom("audit_content").select(["salt", "body"]).where("seq", "=", seq).executeTakeFirst();
}

/** The sentence in an entry that is meant for a person, such as a warning. */
export const readMessage = async (db: Db, seq: number): Promise<string | undefined> =>
  JSON.parse((await readContent(db, seq))?.body ?? "{}").message;

/** Deletes content once it is `keep_content_days` old. The entries keep its hash, so the log verifies as before. */
export function expireContent(context: Context): Service {
  const { settings, store, log, clock } = context;
  const keepMs = () => settings.current.audit.keep_content_days * DAY_MS;
  const cutoff = createCutoff(context);

  async function erase({ start, end }: Range, stopping: AbortSignal): Promise<void> {
    const expired = store.read
      .selectFrom("audit_content")
      .select("seq")
      .where("seq", ">=", start)
      .where("seq", "<", end);
    // A little at a time, since every call waits while a commit is open.
    while (!stopping.aborted) {
      const last = (await expired.orderBy("seq").limit(ROWS_PER_COMMIT).execute()).at(-1);
      if (!last) return;
      await log.commit(({ db }) =>
        db.deleteFrom("audit_content").where("seq", ">=", start).where("seq", "<=", last.seq).execute(),
      );
    }
  }

  return repeat(context, {
    name: "expire content",
    wakeOn: (wake) => [context.settings.onChange(wake)],
    get everyMs() {
      return Math.min(60_000, Math.max(1000, keepMs() / 10));
    },
    async run(stopping) {
      const [db, before] = [store.read, cutoff()];
      for (const range of await risingRanges(db)) {
        await erase({ ...range, end: await firstAt(db, range, before) }, stopping);
        // An entry that is dated in the future is at least as old as the one at which the clock was put right.
        if (((await timeOfEntry(db, range.end)) ?? before) < before)
          await erase({ ...range, start: await firstAt(db, range, clock.now()) }, stopping);
      }
    },
  });
}

import type { Service } from "../contracts/health.ts";
import { DAY_MS } from "../contracts/time.ts";
import { repeat } from "../store/repeat.ts";
import type { Db } from "../store/store.ts";
import { entriesBefore } from "./find-entries.ts";
import type { Ground } from "./ground.ts";

const ROWS_PER_COMMIT = 500;

/** What an entry's `content_hash` is the hash of. Undefined if it had no content, or that has expired. */
export function readContent(db: Db, seq: number): Promise<{ salt: Buffer; body: string } | undefined> {
  return db.selectFrom("audit_content").select(["salt", "body"]).where("seq", "=", seq).executeTakeFirst();
}

/** Deletes content once it is `keep_content_days` old. The entries keep its hash, so the log verifies as before. */
export function expireContent(ground: Ground): Service & { wake(): void } {
  const { settings, store, log, clock } = ground;
  const keepMs = () => settings.current.audit.keep_content_days * DAY_MS;
  return repeat(ground, {
    name: "expire content",
    get everyMs() {
      return Math.min(60_000, Math.max(1000, keepMs() / 10));
    },
    async run(stopping) {
      const firstKept = await entriesBefore(store.read, clock.now() - keepMs());
      const expired = store.read.selectFrom("audit_content").select("seq").where("seq", "<", firstKept).orderBy("seq");
      // A little at a time, since every call waits while a commit is open.
      while (!stopping.aborted) {
        const last = (await expired.limit(ROWS_PER_COMMIT).execute()).at(-1);
        if (!last) return;
        await log.commit((tx) => tx.db.deleteFrom("audit_content").where("seq", "<=", last.seq).execute());
      }
    },
  });
}

import type { Service } from "../../core/index.ts";
import { DAY_MS } from "../../lib/text/time.ts";
import { repeat } from "../../store/repeat-task.ts";
import type { Db } from "../../store/store.ts";
import type { Chat } from "./chat.ts";
import { RESTORED } from "./inbox.ts";

/** How long a notice waits for a user who cannot be reached. It is also far longer than a service repeats a message. */
export const KEEP_MS = 7 * DAY_MS;

export function forgetOld(chat: Chat): Service {
  const { log, clock, settings } = chat;
  return repeat(chat, {
    name: "forget old chat messages",
    everyMs: DAY_MS / 24,
    async run() {
      const before = Math.round(clock.now() - KEEP_MS);
      const decidedBefore = Math.round(before - settings.current.approvals.decide_seconds * 1000);
      await log.commit(async ({ db }) => {
        await db.deleteFrom("chat_inbox").where("heard_at", "<", before).where("content", "is", null).execute();
        await db.deleteFrom("chat_outbox").where("queued_at", "<", before).execute();
        await db.deleteFrom("chat_requests").where("posted_at", "<", decidedBefore).execute();
      });
    },
  });
}

/** What waited in a backup may have been run, sent or decided since. Requests that are still pending are posted anew. */
export async function afterRestore(db: Db, service: string): Promise<void> {
  await db
    .updateTable("chat_inbox")
    .set({ content: JSON.stringify(RESTORED) })
    .where("service", "=", service)
    .where("content", "is not", null)
    .execute();
  await db.deleteFrom("chat_outbox").where("service", "=", service).execute();
  await db.deleteFrom("chat_requests").where("service", "=", service).execute();
}

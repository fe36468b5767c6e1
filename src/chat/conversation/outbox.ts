import type { Tx } from "../../audit/run-changes.ts";
import type { Owner } from "../../core/index.ts";
import type { Db } from "../../store/store.ts";
import type { Chat, User } from "./chat.ts";

export const OUTBOX_TOPIC = "chat-outbox";

/** A result and a request are put into words only when they are sent, so nothing here outlasts the job's own content. */
export type Notice =
  | { readonly kind: "text"; readonly owner: Owner; readonly text: string; readonly quoted?: string }
  | { readonly kind: "result"; readonly jobId: string }
  /** Posts the request, or brings its message up to date. */
  | { readonly kind: "request"; readonly writeId: string };

export interface Waiting {
  readonly user: string;
  readonly subject: string;
  readonly position: number;
  readonly notice: Notice;
  readonly sent: number;
}

/** Queues a notice in place of the user's unsent one on the same subject. */
export async function queue(chat: Chat, tx: Tx, user: string, subject: string, notice: Notice): Promise<void> {
  const { last } = await tx.db
    .selectFrom("chat_outbox")
    .select(({ fn }) => fn.max<number | null>("position").as("last"))
    .executeTakeFirstOrThrow();
  const now = Math.round(chat.clock.now());
  const row = { position: (last ?? 0) + 1, notice: JSON.stringify(notice), sent: 0, queued_at: now };
  await tx.db
    .insertInto("chat_outbox")
    .values({ service: chat.service, user_id: user, subject, ...row })
    .onConflict((conflict) => conflict.columns(["service", "user_id", "subject"]).doUpdateSet(row))
    .execute();
  tx.announce(OUTBOX_TOPIC);
}

/** `text` is the gateway's own. Whatever an agent may have had a hand in goes in `quoted`. */
export function queueText(chat: Chat, tx: Tx, { id, owner }: User, subject: string, text: string, quoted?: string) {
  const { redact } = chat.settings;
  return queue(chat, tx, id, subject, { kind: "text", owner, text: redact(text), quoted: quoted && redact(quoted) });
}

export const queueRequest = (chat: Chat, tx: Tx, user: string, writeId: string) =>
  queue(chat, tx, user, `request ${writeId}`, { kind: "request", writeId });

const waiting = ({ store, service }: Chat) => store.read.selectFrom("chat_outbox").where("service", "=", service);

export const usersWithNotices = async (chat: Chat): Promise<string[]> =>
  (await waiting(chat).select("user_id").distinct().execute()).map((row) => row.user_id);

export async function nextNotice(chat: Chat, user: string): Promise<Waiting | undefined> {
  const row = await waiting(chat)
    .selectAll()
    .where("user_id", "=", user)
    .orderBy("position")
    .limit(1)
    .executeTakeFirst();
  return row && { ...row, user, notice: JSON.parse(row.notice) };
}

/** With the position, so that a notice which was replaced while it was being sent is left alone. */
const keyOf = ({ service }: Chat, { user, subject, position }: Waiting) => ({
  service,
  user_id: user,
  subject,
  position,
});

/** One more of its messages has gone. */
export async function advance(chat: Chat, db: Db, item: Waiting): Promise<void> {
  await db
    .updateTable("chat_outbox")
    .set({ sent: item.sent + 1 })
    .where((where) => where.and(keyOf(chat, item)))
    .execute();
}

export async function dequeue(chat: Chat, db: Db, item: Waiting): Promise<void> {
  await db
    .deleteFrom("chat_outbox")
    .where((where) => where.and(keyOf(chat, item)))
    .execute();
}

// What users send is stored before the service is told that we have it, and marked in the commit that acts on it.
// So a restart neither loses a message nor runs one twice.
import type { Tx } from "../../audit/run-changes.ts";
import type { Owner } from "../../core/index.ts";
import type { Db } from "../../store/store.ts";
import type { Chat } from "./chat.ts";
import type { Incoming } from "./messenger.ts";

export const INBOX_TOPIC = "chat-inbox";

/** Enough for the largest album. */
const AT_ONCE = 20;

/** Takes the place of whatever waited in a backup, which may have been dealt with since. */
export const RESTORED = { kind: "restored" } as const;

export interface Received {
  readonly id: string;
  readonly owner: Owner;
  readonly content: Incoming["content"] | typeof RESTORED;
}

export async function keepReceived(chat: Chat, tx: Tx, batch: readonly (Incoming & { owner: Owner })[]): Promise<void> {
  const { last } = await tx.db
    .selectFrom("chat_inbox")
    .select(({ fn }) => fn.max<number | null>("position").as("last"))
    .executeTakeFirstOrThrow();
  const rows = batch.map(({ id, user, owner, content }, index) => ({
    service: chat.service,
    id,
    position: (last ?? 0) + 1 + index,
    user_id: user,
    owner: JSON.stringify(owner),
    content: JSON.stringify(content),
    heard_at: Math.round(chat.clock.now()),
  }));
  await tx.db
    .insertInto("chat_inbox")
    .values(rows)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  tx.announce(INBOX_TOPIC);
}

const waiting = ({ store, service }: Chat) =>
  store.read.selectFrom("chat_inbox").where("service", "=", service).where("content", "is not", null);

export const usersWithReceived = async (chat: Chat): Promise<string[]> =>
  (await waiting(chat).select("user_id").distinct().execute()).map((row) => row.user_id);

/** The next few that a user has sent, oldest first. */
export async function receivedFrom(chat: Chat, user: string): Promise<Received[]> {
  const rows = await waiting(chat).selectAll().where("user_id", "=", user).orderBy("position").limit(AT_ONCE).execute();
  return rows.map(({ id, owner, content }) => ({
    id,
    owner: JSON.parse(owner),
    content: JSON.parse(content ?? ""),
  }));
}

/** Throws if they were already, as by a replica that has taken over, and so undoes the change that it is part of. */
export async function markDealtWith({ service }: Chat, db: Db, received: readonly Received[]): Promise<void> {
  const ids = received.map(({ id }) => id);
  const { numUpdatedRows } = await db
    .updateTable("chat_inbox")
    .set({ content: null })
    .where("service", "=", service)
    .where("id", "in", ids)
    .where("content", "is not", null)
    .executeTakeFirstOrThrow();
  if (Number(numUpdatedRows) !== ids.length) throw new Error("The message has been dealt with already.");
}

/** Marks what is being acted on as dealt with, and queues any answer. It belongs in the change that acts. */
export type Reply = (tx: Tx, text?: string) => Promise<void>;

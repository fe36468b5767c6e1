// A post is one request as it was put to one operator. Its code is in its buttons, and binds them to both.
import { randomBytes } from "node:crypto";
import type { Db } from "../../store/store.ts";
import type { Tables } from "../../store/tables.ts";
import type { Span } from "../../writes/allowances/allowance.ts";
import type { Chat, ConnectedChat } from "./chat.ts";

export type Choice = "approve" | "deny" | Span;

export interface Post {
  readonly code: string;
  readonly account: string;
  readonly user: string;
  readonly operator: string;
  readonly writeId: string;
  readonly choices: readonly Choice[];
  /** Null until it is known to have been sent. */
  readonly messageId: string | null;
}

const toPost = (row: Tables["chat_requests"]): Post => ({
  code: row.code,
  account: row.account,
  user: row.user_id,
  operator: row.operator,
  writeId: row.write_id,
  choices: JSON.parse(row.choices),
  messageId: row.message_id,
});

const posts = ({ service }: Chat, db: Db) => db.selectFrom("chat_requests").selectAll().where("service", "=", service);

export const postsOf = async (chat: Chat, db: Db, writeId: string): Promise<Post[]> =>
  (await posts(chat, db).where("write_id", "=", writeId).execute()).map(toPost);

export const postCoded = async (chat: Chat, code: string): Promise<Post | undefined> =>
  (await posts(chat, chat.store.read).where("code", "=", code).execute()).map(toPost)[0];

export const newCode = (): string => randomBytes(16).toString("hex");

export async function savePost({ log, clock, service }: ConnectedChat, post: Post): Promise<void> {
  const { code, account, user, operator, writeId } = post;
  const state = {
    choices: JSON.stringify(post.choices),
    message_id: post.messageId,
    posted_at: Math.round(clock.now()),
  };
  await log.commit(({ db }) =>
    db
      .insertInto("chat_requests")
      .values({ code, service, account, user_id: user, operator, write_id: writeId, ...state })
      .onConflict((conflict) => conflict.column("code").doUpdateSet(state))
      .execute(),
  );
}

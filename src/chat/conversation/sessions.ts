import { readFact, writeFact } from "../../store/facts.ts";
import type { Db } from "../../store/store.ts";
import type { Chat, User } from "./chat.ts";

const factOf = ({ service }: Chat, { id }: User) => `conversations:${service}:${id}`;

const numberOf = async (chat: Chat, db: Db, user: User) => (await readFact<number>(db, factOf(chat, user))) ?? 1;

/** The session of a user's present conversation. Users who are one owner still have one each. */
export const sessionOf = async (chat: Chat, user: User): Promise<string> =>
  `${chat.service}-${user.id}-${await numberOf(chat, chat.store.read, user)}`;

export const startAfresh = async (chat: Chat, db: Db, user: User): Promise<void> =>
  writeFact(db, factOf(chat, user), (await numberOf(chat, db, user)) + 1);

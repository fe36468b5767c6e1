import { isSameOwner, Refusal } from "../../core/index.ts";
import { sleep } from "../../lib/async/index.ts";
import { type ConnectedChat, findUser } from "./chat.ts";
import { commandIn } from "./commands.ts";
import { markDealtWith, type Received, type Reply, receivedFrom } from "./inbox.ts";
import { ChatError, type UserMessage } from "./messenger.ts";
import { queueText } from "./outbox.ts";
import { startJob } from "./start-job.ts";
import { takeTap } from "./take-tap.ts";

/** An album arrives as several messages, with nothing to mark the last. */
const ALBUM_MS = 1000;
/** After some 15 seconds of tries, a message must not go on blocking those behind it, /stop among them. */
const MAX_FAILURES = 6;

const RESTORED_WORDS =
  "The gateway was restored from a backup, in which something that you had sent still waited. It may have been carried out since, so it was not run. Send it again if you still want it.";

/** Acts on the oldest thing that a user has sent. False when there is none. */
export async function takeNext(chat: ConnectedChat, userId: string, failures: number): Promise<boolean> {
  const { log, logger } = chat;
  const received = await nextFrom(chat, userId);
  const [first] = received;
  if (!first) return false;
  const user = findUser(chat, userId);
  // It was meant for another owner's memory, tools and money.
  if (!user || !isSameOwner(user.owner, first.owner)) {
    await log.commit(({ db }) => markDealtWith(chat, db, received));
    return true;
  }

  const reply: Reply = async (tx, text) => {
    await markDealtWith(chat, tx.db, received);
    if (text) await queueText(chat, tx, user, `reply ${first.id}`, text);
  };
  const { content } = first;
  try {
    if (content.kind === "restored") await log.commit((tx) => reply(tx, RESTORED_WORDS));
    else if (content.kind === "tap") await takeTap(chat, user, content, reply);
    else {
      const command = commandIn(content);
      await (command ? command(chat, user, reply) : startJob(chat, user, received.flatMap(messageIn), reply));
    }
  } catch (error) {
    if (chat.stopping.aborted) return false;
    const isFinal = error instanceof Refusal || (error instanceof ChatError && error.fault === "rejected");
    if (!isFinal && failures < MAX_FAILURES) throw error;
    if (!isFinal) logger.error({ err: error, user: userId }, "A chat message was given up.");
    await log.commit((tx) => reply(tx, inWords(error)));
  }
  return true;
}

function inWords(error: unknown): string {
  if (error instanceof Refusal) return error.message;
  if (error instanceof ChatError) return `No job was started: a file could not be fetched. ${error.message}`;
  return "The gateway met a fault, and could not deal with that. Please try again.";
}

const messageIn = ({ content }: Received): UserMessage[] => (content.kind === "message" ? [content] : []);

/** The oldest, with the rest of its album. */
async function nextFrom(chat: ConnectedChat, user: string): Promise<Received[]> {
  for (let known = 0; ; ) {
    const waiting = await receivedFrom(chat, user);
    const albumOf = (received: Received | undefined) => received && messageIn(received)[0]?.album;
    const album = albumOf(waiting[0]);
    if (album === undefined) return waiting.slice(0, 1);
    const together = waiting.filter((received) => albumOf(received) === album);
    if (together.length === known) return together;
    known = together.length;
    await sleep(chat.clock, ALBUM_MS);
  }
}

import { messageOf } from "../../core/index.ts";
import { backOff, sleep, within } from "../../lib/async/index.ts";
import type { Attendance } from "../hold-connection.ts";
import { type ConnectedChat, findUser } from "./chat.ts";
import { COMMANDS } from "./commands.ts";
import { INBOX_TOPIC, keepReceived, usersWithReceived } from "./inbox.ts";
import { askedWaitIn, type Incoming } from "./messenger.ts";
import { OUTBOX_TOPIC, usersWithNotices } from "./outbox.ts";
import { queueUnposted } from "./post-request.ts";
import { sendNext } from "./send-next.ts";
import { showTyping } from "./show-typing.ts";
import { answerStrangers } from "./strangers.ts";
import { takeNext } from "./take-next.ts";
import { forgetOld } from "./upkeep.ts";
import { workByUser } from "./work-by-user.ts";

const MAX_PAUSE_MS = 60_000;
/** A message that was cut off on its way would be sent again, so those in flight get this long at a stop. */
const LAST_SENDS_MS = 5000;

type Rounds = Pick<Attendance<unknown>, "signal" | "onRound">;

/** Receives, acts and answers until the signal aborts. Each of the three goes on while another is failing. */
export async function converse(chat: ConnectedChat, rounds: Rounds): Promise<void> {
  const { messenger, log, clock } = chat;
  const inbox = workByUser(chat, {
    name: "take the message of",
    topic: INBOX_TOPIC,
    // A gateway that is stopping leaves what it has received to the next.
    usersWaiting: async () => (chat.stopping.aborted ? [] : usersWithReceived(chat)),
    step: async (user, failures) => !chat.stopping.aborted && takeNext(chat, user, failures),
  });
  const outbox = workByUser(chat, {
    name: "send to",
    topic: OUTBOX_TOPIC,
    usersWaiting: () => usersWithNotices(chat),
    step: (user, failures) => sendNext(chat, user, failures),
  });
  const tasks = [inbox, outbox, queueUnposted(chat), showTyping(chat, outbox.isPaused), forgetOld(chat)];
  const answerStranger = answerStrangers(chat);

  async function keep(batch: readonly Incoming[]): Promise<void> {
    const listed = batch.flatMap((incoming) => {
      const user = findUser(chat, incoming.user);
      if (!user) answerStranger(incoming);
      return user ? { ...incoming, owner: user.owner } : [];
    });
    if (listed.length > 0) await log.commit((tx) => keepReceived(chat, tx, listed));
    for (const { user } of listed) outbox.retry(user);
  }

  // The menu is a convenience, and /help lists the same.
  messenger.offerCommands(COMMANDS).catch(() => {});
  for (const task of tasks) void task.start();
  await listen(chat, keep, rounds);
  await within(clock, LAST_SENDS_MS, Promise.all(tasks.map((task) => task.stop())));
}

async function listen(chat: ConnectedChat, keep: (batch: readonly Incoming[]) => Promise<void>, rounds: Rounds) {
  const { messenger, clock, logger, service } = chat;
  const { signal, onRound } = rounds;
  onRound(undefined);
  for (let failures = 0; !signal.aborted; ) {
    try {
      await messenger.receive(keep, signal);
      failures = 0;
      onRound(undefined);
    } catch (error) {
      if (signal.aborted) return;
      logger.warn({ service }, `Chat messages cannot be received; will try again. ${messageOf(error)}`);
      onRound(messageOf(error));
      await sleep(clock, askedWaitIn(error) ?? backOff(++failures, 500, MAX_PAUSE_MS), signal);
    }
  }
}

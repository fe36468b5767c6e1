import { DAY_MS } from "../../lib/text/time.ts";
import type { ConnectedChat } from "./chat.ts";
import type { Incoming } from "./messenger.ts";

const WINDOW_MS = DAY_MS / 24 / 6;
const MAX_IN_WINDOW = 20;

/**
 * Returns a function that tells someone who is not listed their id, which is what it takes to list them. Nothing of
 * theirs is stored, and few are answered: a flood of answers would use up the rate that the service allows the bot.
 */
export function answerStrangers({ messenger, clock, logger, service }: ConnectedChat): (incoming: Incoming) => void {
  const answered = new Set<string>();
  let windowStart = clock.monotonic();
  return ({ user, content }) => {
    if (clock.monotonic() - windowStart > WINDOW_MS) {
      answered.clear();
      windowStart = clock.monotonic();
    }
    if (content.kind !== "message" || answered.has(user) || answered.size >= MAX_IN_WINDOW) return;
    answered.add(user);
    logger.info({ service, user }, "Someone who is not listed wrote to the bot, and was told their id.");
    messenger.send(user, { blocks: [{ text: `Your id is ${user}.` }] }).catch(() => {});
  };
}

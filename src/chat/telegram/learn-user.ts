import { randomBytes } from "node:crypto";
import { PropylonError } from "../../core/index.ts";
import { msSince, systemClock } from "../../lib/async/index.ts";
import type { BotApi } from "./bot-api.ts";
import { getUpdates, incomingOf, offsetAfter } from "./updates.ts";

const WAIT_MINUTES = 5;
const POLL_SECONDS = 20;

/** Waits for the person at the terminal to send the bot a code. Anyone can write to a bot, so the first message proves nothing. */
export async function learnUser(api: BotApi, username: string, tell: (text: string) => void): Promise<string> {
  const code = randomBytes(6).toString("hex");
  tell(`Open https://t.me/${username}?start=${code} and tap Start, or send @${username} this message: /start ${code}`);
  const start = systemClock.monotonic();
  for (let offset: number | undefined; msSince(systemClock, start) < WAIT_MINUTES * 60_000; ) {
    const updates = await getUpdates(api, offset, POLL_SECONDS);
    for (const update of updates) {
      const [{ user, content } = {}] = incomingOf(update, username);
      if (!user || content?.kind !== "message" || !content.text.includes(code)) continue;
      // What came earlier was not meant as a job, and is dropped. This one stays, for the gateway to answer with its help.
      await getUpdates(api, update.update_id, 0);
      return user;
    }
    offset = offsetAfter(updates);
  }
  const advice = "Run this again, or give your id with --user. The settings are unchanged.";
  throw new PropylonError("failed", `The message did not come within ${WAIT_MINUTES} minutes. ${advice}`);
}

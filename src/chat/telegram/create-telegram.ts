import { setMaxListeners } from "node:events";
import type { Chat } from "../conversation/chat.ts";
import { converse } from "../conversation/converse.ts";
import { noticesFollower } from "../conversation/notices.ts";
import { type Attendance, holdConnection } from "../hold-connection.ts";
import type { ChatParts } from "../service.ts";
import { type Bot, botApi, getMe, NOT_END_TO_END } from "./bot-api.ts";
import { telegramMessenger } from "./messenger.ts";

export function createTelegram(parts: ChatParts) {
  const chat: Chat = {
    ...parts,
    service: "telegram",
    privacy: NOT_END_TO_END,
    usersIn: (settings) => settings.chat.telegram?.users,
  };

  async function attend(attendance: Attendance<Bot>): Promise<void> {
    const closed = new AbortController();
    // Each request listens to it.
    setMaxListeners(0, closed.signal);
    try {
      const { id, username } = await getMe(botApi(attendance.config, attendance.signal));
      parts.logger.info({ bot: username }, "Connected to Telegram.");
      const messenger = telegramMessenger(botApi(attendance.config, closed.signal), String(id), parts.clock);
      await converse({ ...chat, messenger }, attendance);
    } finally {
      closed.abort();
    }
  }

  return holdConnection(parts, {
    title: "Telegram",
    lock: "telegram-bot",
    follower: noticesFollower(chat),
    // Without the users, who are looked up at each use.
    configIn: ({ chat: { telegram } }) => telegram && { token: telegram.token, api_url: telegram.api_url },
    attend,
  });
}

import { z } from "zod";
import { baseUrl, block, flag, named, text } from "./fields.ts";

const user = block({
  caller: text.describe("Whose job each message is."),
  actor: text.optional().describe("The end user, for a caller with `actors`."),
  operator: text.optional().describe("The operator as whom this user decides requests."),
  agent: text.optional().describe("The agent that answers. Unset: the default one."),
  timezone: text.optional().describe("The user's time zone, such as Europe/Lisbon."),
  shared: flag.default(false).describe("Lets two users be one owner."),
});

const telegram = block({
  token: text.describe("The bot's token, from @BotFather."),
  api_url: baseUrl.default("https://api.telegram.org").describe("The Bot API's address."),
  users: named(user, z.string().regex(/^\d+$/, "must be a Telegram user's id, in digits.")),
});

export const chat = block({ telegram: telegram.optional().describe("A Telegram bot, by long polling.") });

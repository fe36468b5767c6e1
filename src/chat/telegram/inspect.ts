import { z } from "zod";
import type { Settings } from "../../config/settings.ts";
import type { Finding } from "../../core/index.ts";
import { isLoopback } from "../../lib/net/loopback.ts";
import { ChatError, faultOf } from "../conversation/messenger.ts";
import { type BotApi, botApi, getMe, hasWebhook, NOT_END_TO_END, SHARED_BOT } from "./bot-api.ts";

/** Proves `chat.telegram` for `check`. It fetches no messages, which would cut off a running gateway's poll. */
export async function inspectTelegram(settings: Settings): Promise<Finding[]> {
  const { telegram } = settings.chat;
  if (!telegram) return [];
  const api = botApi(telegram);
  try {
    const bot = `@${(await getMe(api)).username}`;
    const findings: Finding[] = [{ level: "ok", text: `The bot is ${bot}. ${NOT_END_TO_END}` }];
    if (await hasWebhook(api)) {
      const text = `${bot} has a webhook, so another program gets its messages. ${SHARED_BOT}. \`propylon connect telegram\` can remove it.`;
      findings.push({ level: "fail", text });
    }
    for (const [id, { caller, operator }] of telegram.users)
      findings.push(
        await inspectUser(api, bot, id, `the caller ${caller}${operator ? ` and the operator ${operator}` : ""}`),
      );
    return [...findings, ...doubtsAbout(settings).map((text) => ({ level: "warn", text }) as const)];
  } catch (error) {
    if (!(error instanceof ChatError)) throw error;
    return [{ level: "fail", text: error.message, ...(error.code === "unavailable" && { unreachable: true }) }];
  }
}

/** Only sending tells whether a user has blocked the bot, and this leaves nothing in their chat. */
async function inspectUser(api: BotApi, bot: string, id: string, roles: string): Promise<Finding> {
  try {
    await api.call("sendChatAction", { chat_id: Number(id), action: "typing" }, z.unknown());
    return { level: "ok", text: `User ${id} can be reached, and is ${roles}.` };
  } catch (error) {
    if (faultOf(error) !== "blocked") throw error;
    return {
      level: "warn",
      text: `User ${id} has not started ${bot}, or has blocked it. Their messages wait until they write to it.`,
    };
  }
}

function doubtsAbout({ chat: { telegram }, agents, operators }: Settings): string[] {
  if (!telegram) return [];
  const { protocol, hostname } = new URL(telegram.api_url);
  const auditors = [...telegram.users].filter(([, { operator = "" }]) => operators.get(operator)?.role === "auditor");
  return [
    ...(telegram.users.size === 0 ? ["No user is listed, so nobody is heard. Run `propylon connect telegram`."] : []),
    ...(agents.size === 0 ? ["There is no agent, so a message starts no job. Requests can still be decided."] : []),
    ...auditors.map(([id]) => `User ${id} is an auditor, who decides nothing, and so is sent no requests.`),
    ...(protocol === "http:" && !isLoopback(hostname)
      ? ["`api_url` is plain HTTP, so the token travels unencrypted."]
      : []),
  ];
}

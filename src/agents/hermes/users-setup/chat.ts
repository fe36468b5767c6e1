import { objectOf, textOf } from "../../../lib/json/index.ts";
import type { UsersBot } from "../../users-setup.ts";
import { type Folder, listOf, platformIn } from "./folder.ts";

/** Hermes's chat services, each with the variable that switches it on. */
const SERVICES: Readonly<Record<string, string>> = {
  telegram: "TELEGRAM_BOT_TOKEN",
  discord: "DISCORD_BOT_TOKEN",
  slack: "SLACK_BOT_TOKEN",
  matrix: "MATRIX_HOMESERVER",
  mattermost: "MATTERMOST_TOKEN",
  signal: "SIGNAL_HTTP_URL",
  whatsapp: "WHATSAPP_ENABLED",
  whatsapp_cloud: "WHATSAPP_CLOUD_ACCESS_TOKEN",
  email: "EMAIL_ADDRESS",
  sms: "TWILIO_ACCOUNT_SID",
  bluebubbles: "BLUEBUBBLES_SERVER_URL",
  dingtalk: "DINGTALK_CLIENT_ID",
  feishu: "FEISHU_APP_ID",
  wecom: "WECOM_BOT_ID",
  weixin: "WEIXIN_TOKEN",
  qqbot: "QQ_APP_ID",
  yuanbao: "YUANBAO_APP_ID",
};

const isOn = (value: unknown) => !/^(|false|0|no|off|undefined|null)$/i.test(String(value).trim());

/** The chat services that this Hermes answers on. */
export function chatServices(folder: Folder): string[] {
  const inConfig = Object.keys(objectOf(folder.config.platforms)).filter((name) => name !== "api_server");
  return [...new Set([...Object.keys(SERVICES), ...inConfig])].filter((name) =>
    isOn(platformIn(folder, name).enabled ?? folder.dotEnv[SERVICES[name] ?? ""]),
  );
}

/** Its Telegram bot, with those whom it hears by their own id in a private chat. */
export function readBot(folder: Folder): UsersBot | undefined {
  const { env, leave } = folder;
  const block = platformIn(folder, "telegram");
  const token = (env.TELEGRAM_BOT_TOKEN || textOf(block.token)).trim();
  if (!token) return undefined;
  if (!chatServices(folder).includes("telegram")) return leave("The Telegram bot", "It is not switched on there.");
  if (!/^\d+:[\w-]+$/.test(token))
    return leave("The Telegram bot", "Its token is not in the form that @BotFather gives.");

  const listed = listOf(
    [env.TELEGRAM_ALLOWED_USERS || (block.allow_from ?? []), env.GATEWAY_ALLOWED_USERS ?? ""].flat(),
  );
  const paired = ["pairing", "platforms/pairing"].flatMap((place) =>
    Object.entries(objectOf(folder.json(`${place}/telegram-approved.json`))),
  );
  const users = new Map([
    ...listed.map((id) => [id, ""] as const),
    ...paired.map(([id, entry]) => [id, textOf(objectOf(entry).user_name)] as const),
  ]);

  if (users.delete("*") || [env.TELEGRAM_ALLOW_ALL_USERS, env.GATEWAY_ALLOW_ALL_USERS].some(isOn))
    leave("Telegram for everyone", "Here only those under chat.telegram.users are heard.");
  const groups = [env.TELEGRAM_GROUP_ALLOWED_USERS, env.TELEGRAM_GROUP_ALLOWED_CHATS, env.TELEGRAM_ALLOWED_CHATS];
  if ([...groups, block.group_allow_from, block.group_allowed_chats, block.allowed_chats].some(isOn))
    leave("Telegram groups, and those who are heard only there", "Here only private chats are heard.");

  // Hermes applies `allow_from` before any other list.
  const only = block.allow_from === undefined || block.allow_from === null ? ["*"] : listOf(block.allow_from);
  for (const id of users.keys()) {
    const isShutOut = !only.includes("*") && !only.includes(id);
    if (/^\d+$/.test(id) && !isShutOut) continue;
    users.delete(id);
    leave(`The Telegram user ${id}`, isShutOut ? "`allow_from` shuts them out there." : "That is not a user's id.");
  }
  return { token, users, apiUrl: textOf(block.base_url).replace(/\/bot\/?$/, "") || undefined };
}

import { z } from "zod";
import { environmentIn } from "../../config/read-settings.ts";
import { botToken, type ChatUser, TELEGRAM_API, telegramId } from "../../config/schema/chat.ts";
import { baseUrl, timeZone } from "../../config/schema/fields.ts";
import type { Settings } from "../../config/settings.ts";
import { type Ask, PropylonError } from "../../core/index.ts";
import { faultOf } from "../conversation/messenger.ts";
import { planSettings, readGiven } from "../plan-settings.ts";
import { type BotApi, botApi, getMe, hasWebhook, NOT_END_TO_END, SHARED_BOT } from "./bot-api.ts";
import { learnUser } from "./learn-user.ts";

const TOKEN_VARIABLE = "PROPYLON_TELEGRAM_TOKEN";
/** Stands in for the user's id until that is known. */
const ANY_USER = "1";

export type Given = Partial<Record<"as" | "actor" | "agent" | "operator" | "user" | "timezone" | "apiUrl", string>> & {
  /** For a new user, when `as` names none. */
  readonly usualCaller: string;
};

/** Each answer comes from an option, or else from today's settings, or else from the person. */
export async function setUpTelegram(settings: Settings, given: Given, ask: Ask, tell: (text: string) => void) {
  const now = settings.chat.telegram;
  const api_url =
    given.apiUrl === undefined ? (now?.api_url ?? TELEGRAM_API) : readGiven(baseUrl, given.apiUrl, "--api-url");
  const { api, token, username } = await findBot(settings, api_url, ask);
  tell(`The bot is @${username}. ${SHARED_BOT}: if Hermes or anything else uses this one, stop that first.`);
  tell(NOT_END_TO_END);

  // Once it is set up, a gateway may be fetching its messages, and ours would be taken from it.
  const named =
    given.user ??
    (now && (await ask.text("The id of a user to add, which the running bot tells them (empty for none)")));
  const known = named ? readGiven(telegramId, named, "The user's id") : undefined;
  if (now && !known && (given.as ?? given.actor ?? given.agent ?? given.operator ?? given.timezone))
    throw new PropylonError("invalid", "Name the user whom that is for, with --user. The settings are unchanged.");
  const entry = now && !known ? undefined : await entryFor(settings, given, now?.users.get(known ?? ""), ask);
  const isNewToken = token !== now?.token;
  const plan = (id: string | undefined) =>
    planSettings(settings, {
      edits: [
        {
          path: ["chat", "telegram"],
          now: now ?? { api_url: TELEGRAM_API },
          next: { token: isNewToken ? `\${${TOKEN_VARIABLE}}` : undefined, api_url },
        },
        ...(id && entry ? [{ path: ["chat", "telegram", "users", id], now: now?.users.get(id), next: entry }] : []),
      ],
      secrets: isNewToken ? { [TOKEN_VARIABLE]: token } : {},
      again: id ? `with --user ${id}` : "in the same way",
    });
  // Settings that would be refused must not cost anyone a webhook, or a walk to their phone.
  plan(known ?? ANY_USER);

  await removeWebhook(api, ask);
  const id = known ?? (entry && (await learnUser(api, username, tell)));
  plan(id).save();
  return { id: `@${username}`, state: "connected", user: id && entry ? { id, ...entry } : undefined };
}

async function findBot(settings: Settings, api_url: string, ask: Ask) {
  const reach = async (given: string) => {
    const token = readGiven(botToken, given.trim(), "The token");
    const api = botApi({ token, api_url });
    return { api, token, ...(await getMe(api)) };
  };
  const known =
    process.env[TOKEN_VARIABLE] ||
    (settings.chat.telegram?.token ?? environmentIn(settings.source.folder)[TOKEN_VARIABLE]);
  const question = "The bot's token (write /newbot to @BotFather in Telegram to get one)";
  if (!known) {
    const token = await ask.secret(question);
    if (token) return reach(token);
    throw new PropylonError("invalid", `Set ${TOKEN_VARIABLE} to the bot's token. @BotFather gives one for /newbot.`);
  }
  return reach(known).catch(async (error) => {
    const token =
      faultOf(error) === "refused" && (await ask.secret(`Telegram does not know the old token. ${question}`));
    if (token) return reach(token);
    throw error;
  });
}

async function entryFor({ callers, operators }: Settings, given: Given, now: ChatUser | undefined, ask: Ask) {
  const { usualCaller } = given;
  const whose = `The caller whose jobs the user's messages are: ${[...callers.keys()].join(", ")} (empty for ${usualCaller})`;
  const caller = given.as ?? now?.caller ?? ((callers.size > 1 && (await ask.text(whose))) || usualCaller);

  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zone =
    given.timezone ?? now?.timezone ?? ((await ask.text(`The user's time zone (empty for ${here})`)) || here);
  const timezone = readGiven(timeZone, zone, "The time zone");

  let operator = given.operator ?? now?.operator;
  for (const [name, { role }] of operators) {
    if (operator !== undefined || role === "auditor") continue;
    // Deciding is authority over every caller's writes, so --yes never gives it.
    if (await ask.confirm(`May this user approve and deny requests, as the operator ${name}?`, false)) operator = name;
  }
  // An actor is one caller's. Under another, the same name would be somebody else.
  const actor = given.actor ?? (now && now.caller !== caller ? null : undefined);
  return { caller, actor, agent: given.agent, operator, timezone };
}

async function removeWebhook(api: BotApi, ask: Ask): Promise<void> {
  if (!(await hasWebhook(api))) return;
  const problem = "The bot has a webhook, so another program gets its messages.";
  if (!(await ask.confirm(`${problem} Remove it, and cut that program off?`, false))) {
    const advice = "make another, or run this without --yes and remove the webhook. The settings are unchanged.";
    throw new PropylonError("conflict", `${problem} ${SHARED_BOT}: ${advice}`);
  }
  await api.call("deleteWebhook", {}, z.unknown());
}

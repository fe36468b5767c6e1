import type { Block } from "../draft.ts";
import { FIRST, type Move } from "./move.ts";

/** The caller of those Telegram users who are not the person at the terminal. Each is an actor of it, so an owner apart. */
export const GUESTS = "telegram";

export type ChatOwner = { readonly caller: string; readonly actor?: string };

const ONE_PROGRAM =
  "Two programs cannot share one Telegram bot: each would get some of its messages. Before `propylon serve`, stop Hermes's gateway (`hermes gateway stop`), or give one of them a new bot.";

/** Returns whose jobs each user's messages are, by id. Only a person's word makes one of them `me`, or an operator. */
export async function takeBot(move: Move): Promise<ReadonlyMap<string, ChatOwner>> {
  const { setup, draft, ask } = move;
  const { telegram: bot, timezone } = setup;
  const owners = new Map<string, ChatOwner>();
  if (!bot) return owners;
  const what = `the Telegram bot and its ${bot.users.size} user${bot.users.size === 1 ? "" : "s"}`;
  if (!(await move.offer(what, "Stop Hermes's gateway first: two programs cannot share one bot."))) return owners;

  const users: Block = {};
  let hasFoundThem = false;
  for (const [id, name] of bot.users) {
    const who = `Telegram user ${id}${name && ` (${name})`}`;
    const question = `Is ${who} you? Their messages would run as the caller ${FIRST.caller}, with its memory and tools.`;
    const isThem: boolean = !hasFoundThem && (await ask.confirm(question, false));
    const decides =
      isThem && (await ask.confirm(`May ${who} approve requests there, as the operator ${FIRST.operator}?`, false));
    hasFoundThem ||= isThem;
    const owner = isThem ? { caller: FIRST.caller } : { caller: GUESTS, actor: id };
    owners.set(id, owner);
    users[id] = { ...owner, operator: decides ? FIRST.operator : undefined, timezone };
  }

  const actors = [...owners.values()].flatMap(({ actor }) => actor ?? []);
  if (actors.length > 0) {
    (draft.settings.callers as Block)[GUESTS] = { actors, tools: [`${FIRST.agent}_*`] };
    draft.comment(["callers", GUESTS], "The Telegram users. Each has a memory of their own, which starts empty.");
  }
  const token = draft.secret("TELEGRAM_BOT_TOKEN", bot.token);
  draft.settings.chat = { telegram: { token, api_url: bot.apiUrl, users } };
  move.taken.push(what);
  draft.notes.push(ONE_PROGRAM);
  if (!hasFoundThem)
    draft.notes.push(
      `No Telegram user has your memory or decides requests. Under chat.telegram.users, make your own entry { caller: ${FIRST.caller}, operator: ${FIRST.operator} }, and give your schedules that caller too.`,
    );
  return owners;
}

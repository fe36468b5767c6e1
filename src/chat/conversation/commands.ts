import { readOpenJobs } from "../../jobs/rows.ts";
import { type Chat, isFor, type User } from "./chat.ts";
import type { Reply } from "./inbox.ts";
import type { UserMessage } from "./messenger.ts";
import { startAfresh } from "./sessions.ts";
import { spendingOf } from "./spending.ts";

export const COMMANDS = {
  new: "Start a new conversation",
  stop: "Cancel what is running",
  cost: "Show today's spending",
  help: "Show what this bot does",
};

type Command = (chat: Chat, user: User, reply: Reply) => Promise<void>;

const ACTIONS = new Map<string, Command>(
  Object.entries({ new: startNew, stop, cost, help } satisfies Record<keyof typeof COMMANDS, Command>),
);

/** A message such as "/etc/hosts looks wrong" is no command. One that is almost a command gets the help, and costs nothing. */
export function commandIn({ text, attachments }: UserMessage): Command | undefined {
  const [, word, rest] = /^\/(\w+)(?:@\w+)?(\s.*)?$/s.exec(text.trim()) ?? [];
  if (!word || attachments.length > 0) return undefined;
  const name = word.toLowerCase();
  const action = ACTIONS.get(name);
  // Whoever writes "/stop now" must not have to ask twice. After /new, the rest would be a task that nobody ran.
  if (action) return rest && name === "new" ? help : action;
  return rest && name !== "start" ? undefined : help;
}

function startNew(chat: Chat, user: User, reply: Reply): Promise<void> {
  return chat.log.commit(async (tx) => {
    await startAfresh(chat, tx.db, user);
    await reply(
      tx,
      "This is a new conversation, without the earlier messages and files. What the agent has remembered stays.",
    );
  });
}

/** Each job then reports its own end. */
async function stop(chat: Chat, user: User, reply: Reply): Promise<void> {
  const { store, log, jobs } = chat;
  const open = (await readOpenJobs(store.read)).filter((job) => isFor(chat, job, user));
  // Newest first, or one that waits its turn would start as the one before it ends.
  for (const { id } of open.reverse()) {
    const job = await jobs.get(id);
    if (job) await jobs.cancel(job);
  }
  await log.commit((tx) => reply(tx, open.length === 0 ? "Nothing is running." : undefined));
}

async function cost(chat: Chat, { owner }: User, reply: Reply): Promise<void> {
  const spending = await spendingOf(chat, owner);
  await chat.log.commit((tx) => reply(tx, [spending, ...spending.limits].map(({ line }) => line).join("\n")));
}

function help({ log, privacy }: Chat, { operator }: User, reply: Reply): Promise<void> {
  const decides = operator && operator.role !== "auditor";
  const paragraphs = [
    "Write what you want done, with any files. Each message is a job, with its own limits and record.",
    Object.entries(COMMANDS)
      .map(([name, does]) => `/${name}: ${does}`)
      .join("\n"),
    `The agent's words always stand in a quotation, and never have buttons.${decides ? " A request for approval always has buttons, and only they decide it." : ""}`,
    privacy,
  ];
  return log.commit((tx) => reply(tx, paragraphs.join("\n\n")));
}

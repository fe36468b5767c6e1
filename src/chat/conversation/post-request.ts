import type { Service } from "../../core/index.ts";
import { DAY_MS } from "../../lib/text/time.ts";
import { repeat } from "../../store/repeat-task.ts";
import { mayDecide } from "../../writes/approvals.ts";
import { pendingIds } from "../pending-ids.ts";
import { allUsers, type ConnectedChat, type User } from "./chat.ts";
import { queueRequest } from "./outbox.ts";
import { newCode, type Post, postsOf, savePost } from "./posts.ts";
import { buttonsFor, openRequest, requestOutcome } from "./request-message.ts";

const postTo = ({ messenger }: ConnectedChat, user: User, posts: readonly Post[]) =>
  posts.find(
    (post) => post.account === messenger.account && post.user === user.id && post.operator === user.operator?.name,
  );

/** Makes what a user sees of a request match how it stands: posts it while it is pending, and then changes that message. */
export async function postRequest(chat: ConnectedChat, user: User, writeId: string): Promise<void> {
  const { store, approvals, messenger } = chat;
  const { operator } = user;
  const write = await approvals.get(writeId);
  if (!write || !operator || !mayDecide(write, operator)) return;
  const earlier = postTo(chat, user, await postsOf(chat, store.read, writeId));
  if (write.state !== "pending") {
    if (earlier?.messageId) await messenger.edit(user.id, earlier.messageId, await requestOutcome(chat, write));
    return;
  }
  if (earlier?.messageId) return;

  const { blocks, choices } = await openRequest(chat, write, operator, user.timezone);
  const code = earlier?.code ?? newCode();
  const post = { code, account: messenger.account, user: user.id, operator: operator.name, writeId, choices };
  // First, because after a crash a tap can come from a message that we do not know to have gone out.
  await savePost(chat, { ...post, messageId: null });
  const messageId = await messenger.send(user.id, { blocks, buttons: buttonsFor(choices, code) });
  await savePost(chat, { ...post, messageId });
}

/** Requests that an operator has not been sent: from before they were listed, from another bot, or from before a restore. */
export function queueUnposted(chat: ConnectedChat): Service {
  const { store, log, settings, approvals } = chat;
  return repeat(chat, {
    name: "post the requests that wait",
    everyMs: DAY_MS / 24,
    wakeOn: (wake) => [settings.onChange(wake)],
    async run() {
      const operators = allUsers(chat).filter(({ operator }) => operator);
      for (const id of operators.length > 0 ? await pendingIds(approvals) : []) {
        const posts = await postsOf(chat, store.read, id);
        for (const user of operators)
          if (!postTo(chat, user, posts)?.messageId) await log.commit((tx) => queueRequest(chat, tx, user.id, id));
      }
    },
  });
}

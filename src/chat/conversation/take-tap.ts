import { publicError, Refusal } from "../../core/index.ts";
import { type ConnectedChat, isFor, type User } from "./chat.ts";
import type { Reply } from "./inbox.ts";
import type { Tap } from "./messenger.ts";
import { RESUME } from "./offer-to-resume.ts";
import { postCoded } from "./posts.ts";

const NOT_GOOD = "This button is no longer good. Nothing was done.";

/** After a crash a tap is taken again. That is harmless: a request is decided once, and a job is resumed once. */
export async function takeTap(chat: ConnectedChat, user: User, tap: Tap, reply: Reply): Promise<void> {
  const [action = "", subject = ""] = /^\w+:\w+$/.test(tap.data) ? tap.data.split(":") : [];
  const act = action === RESUME ? resume(chat, user, subject, tap) : decide(chat, user, subject, action);
  const problem = await act.catch((error) => {
    const known = publicError(error);
    if (error instanceof Refusal || (known && known.httpStatus < 500)) return error.message;
    throw error;
  });
  // A tap can be answered only for a few seconds. After that, the person is told in a message.
  const wasTold = await chat.messenger.answerTap(tap.tapId, problem).then(
    () => true,
    () => false,
  );
  await chat.log.commit((tx) => reply(tx, wasTold ? undefined : problem));
}

/** Returns why nothing was decided. A decision changes the message by way of the log, like one made anywhere else. */
async function decide(chat: ConnectedChat, { id, operator }: User, code: string, tapped: string) {
  const { approvals, service: via } = chat;
  const post = await postCoded(chat, code);
  const choice = post?.choices.find((offered) => offered === tapped);
  if (!post || !choice || post.user !== id || post.operator !== operator?.name) return NOT_GOOD;
  if (choice === "deny") await approvals.deny(post.writeId, operator, { via });
  else
    await approvals.approve(post.writeId, operator, {
      via,
      allow: choice === "approve" ? undefined : { span: choice },
    });
  return undefined;
}

async function resume(chat: ConnectedChat, user: User, jobId: string, { messageId }: Tap) {
  const { jobs, messenger } = chat;
  const job = await jobs.get(jobId);
  if (!job || !isFor(chat, job, user)) return NOT_GOOD;
  await jobs.resume(job, {});
  await messenger.edit(user.id, messageId, { blocks: [{ text: "Resumed." }] }).catch(() => {});
  return undefined;
}

import { consoleUrl } from "../../config/settings.ts";
import { isSameOwner, messageOf } from "../../core/index.ts";
import type { JobReport } from "../../jobs/job.ts";
import { clipped } from "../request-in-words.ts";
import { type ConnectedChat, findUser, isFor, type User } from "./chat.ts";
import { type Block, faultOf } from "./messenger.ts";
import { advance, dequeue, nextNotice, type Waiting } from "./outbox.ts";
import { postRequest } from "./post-request.ts";
import { type Part, resultParts } from "./result-parts.ts";

const MAX_UPLOAD_FAILURES = 3;

/** Sends a user's next message. False when none waits. A crash right after it leaves sends that one message again. */
export async function sendNext(chat: ConnectedChat, userId: string, failures: number): Promise<boolean> {
  const item = await nextNotice(chat, userId);
  if (!item) return false;
  const user = findUser(chat, userId);
  const hasMore = user && (await send(chat, user, item, failures));
  await chat.log.commit(({ db }) => (hasMore ? advance : dequeue)(chat, db, item));
  return true;
}

/** Each kind is checked against today's settings, since the user may have become another owner or operator. */
async function send(chat: ConnectedChat, user: User, { notice, sent }: Waiting, failures: number): Promise<boolean> {
  const { messenger, jobs } = chat;
  switch (notice.kind) {
    case "request":
      await wasTaken(chat, postRequest(chat, user, notice.writeId));
      return false;
    case "text": {
      const blocks: Block[] = [{ text: clipped(notice.text) }];
      if (notice.quoted) blocks.push({ text: clipped(notice.quoted), style: "quote" });
      if (isSameOwner(notice.owner, user.owner)) await wasTaken(chat, messenger.send(user.id, { blocks }));
      return false;
    }
    case "result": {
      const job = await jobs.get(notice.jobId);
      if (!job || !isFor(chat, job, user)) return false;
      const [part, next] = (await resultParts(chat, job)).slice(sent);
      if (part && !(await sendPart(chat, user, job, part, failures))) {
        const text = `${"file" in part ? "A file" : "A part of the answer"} could not be sent. In the console: ${consoleUrl(chat.settings.current, "jobs", job.id)}`;
        await wasTaken(chat, messenger.send(user.id, { blocks: [{ text }] }));
      }
      return next !== undefined;
    }
  }
}

async function sendPart(
  chat: ConnectedChat,
  user: User,
  job: JobReport,
  part: Part,
  failures: number,
): Promise<boolean> {
  const { messenger, jobs } = chat;
  if ("message" in part) return wasTaken(chat, messenger.send(user.id, part.message));
  const file = await jobs.file(job, part.file);
  if (!file) return false;
  return wasTaken(chat, messenger.upload(user.id, file)).catch((error) => {
    // A line that carries text and no large file must not hold requests up. If it carries neither, saying so fails too.
    if (faultOf(error) === "unavailable" && failures >= MAX_UPLOAD_FAILURES) return false;
    throw error;
  });
}

/** One that the service will never take must not block those behind it. */
async function wasTaken({ logger, service }: ConnectedChat, sending: Promise<unknown>): Promise<boolean> {
  try {
    await sending;
    return true;
  } catch (error) {
    if (faultOf(error) !== "rejected") throw error;
    logger.warn({ service }, `A chat message was dropped. ${messageOf(error)}`);
    return false;
  }
}

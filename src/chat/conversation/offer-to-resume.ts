import { dollars, toNanos, toUsd } from "../../core/index.ts";
import type { Job } from "../../jobs/job.ts";
import { costAgain } from "../../jobs/terms.ts";
import type { Chat } from "./chat.ts";
import type { Message } from "./messenger.ts";
import { spendingOf } from "./spending.ts";

export const RESUME = "resume";

/** A message of its own, since one with an agent's words never has a button. */
export async function offerToResume(chat: Chat, job: Job): Promise<Message> {
  const callers = toNanos(chat.settings.current.callers.get(job.owner.caller)?.limits.job_usd ?? 0);
  const money = Math.min(costAgain(job), callers);
  // Resuming lifts no daily limit, so the button must not promise what one of them would refuse.
  const { limits } = await spendingOf(chat, job.owner);
  const tighter = limits.filter(({ unit, left }) => unit === "tokens" || left < money).map(({ line }) => line);
  return {
    blocks: [{ text: ["It can go on from where it stopped.", ...tighter].join("\n") }],
    buttons: [[{ label: `Resume, with up to ${dollars(toUsd(money))} more`, data: `${RESUME}:${job.id}` }]],
  };
}

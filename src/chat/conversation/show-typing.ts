import type { Service } from "../../core/index.ts";
import { readOpenJobs } from "../../jobs/rows.ts";
import { repeat } from "../../store/repeat-task.ts";
import { type ConnectedChat, findUser, isFor } from "./chat.ts";
import { askedWaitIn } from "./messenger.ts";

const EVERY_MS = 4000;
const MIN_GAP_MS = 500;
const AFTER_FAULT_MS = 30_000;

/** Shows each user that their message is being worked on, on whichever replica. A job that waits for a person is not. */
export function showTyping(chat: ConnectedChat, isPaused: (user: string) => boolean): Service {
  const { store, log, clock, messenger } = chat;
  const notBefore = new Map<string, number>();

  function show(user: string): void {
    if (isPaused(user) || clock.monotonic() < (notBefore.get(user) ?? 0)) return;
    notBefore.set(user, clock.monotonic() + MIN_GAP_MS);
    messenger
      .showTyping(user)
      .catch((error) => notBefore.set(user, clock.monotonic() + (askedWaitIn(error) ?? AFTER_FAULT_MS)));
  }

  return repeat(chat, {
    name: "show that chat jobs are under way",
    everyMs: EVERY_MS,
    wakeOn: (wake) => [log.onEntry(({ event }) => event === "job.accepted" && wake())],
    async run() {
      const seen = new Set<string>();
      for (const job of await readOpenJobs(store.read)) {
        const { user: id = "", schedule } = job.terms.trigger ?? {};
        const user = findUser(chat, id);
        // Only a user's oldest counts, since the others wait behind it.
        if (!user || schedule || !isFor(chat, job, user) || seen.has(id)) continue;
        seen.add(id);
        if (job.waitingSince === null) show(id);
      }
    },
  });
}

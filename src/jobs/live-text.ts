import type { Context } from "../context.ts";
import { topicOf } from "./job.ts";

const EVERY_MS = 150;
/** Each update writes all of it, so a longer text is seen only in the job's result. */
const MAX_CHARS = 200_000;

/** Keeps what an agent has said so far in the database, where the readers of any replica find it. */
export function liveText({ settings, log, clock }: Context, jobId: string) {
  let said = "";
  let cancelTimer: (() => void) | undefined;
  let isOver = false;

  function save(): void {
    cancelTimer = undefined;
    // A character may be cut in two, and its second half is yet to come.
    const text = JSON.stringify(settings.redact(said.replace(/\p{Cs}$/u, "")).toWellFormed());
    const update = log.commit(async (tx) => {
      const open = tx.db.updateTable("job_texts").where("job_id", "=", jobId).where("kept_since", "is", null);
      await open.set({ said: text }).execute();
      tx.announce(topicOf(jobId));
    });
    // The result is kept whatever becomes of this.
    update.catch(() => {});
  }

  return {
    add(text: string): void {
      if (isOver || text === "" || said.length >= MAX_CHARS) return;
      said = (said + text).slice(0, MAX_CHARS);
      cancelTimer ??= clock.after(EVERY_MS, save);
    },
    end(): void {
      isOver = true;
      cancelTimer?.();
    },
  };
}

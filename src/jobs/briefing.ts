import type { Db } from "../store/store.ts";
import type { RunRequest } from "./agent-runtime.ts";
import type { Job } from "./job.ts";
import { readTask } from "./rows.ts";

// A session hands on its latest turns, and stays well inside what an agent takes in one request.
const MAX_TURNS = 200;
const MAX_CHARS = 1_000_000;

/** All that an agent is told for a job. */
export async function briefingFor(db: Db, job: Job): Promise<Pick<RunRequest, "task" | "instructions" | "history">> {
  const task = await readTask(db, job.id);
  if (task === null) throw new Error("The job's task is missing from the database.");
  return { task, instructions: instructionsFor(job), history: await historyOf(db, job) };
}

function instructionsFor({ terms: { memory } }: Job): string {
  if (memory.length === 0) return "";
  return `You may use these memory namespaces of the user, and no others: ${JSON.stringify(memory)}. Read one with agentkeys_memory_get before you rely on what you assume about the user.`;
}

/** The completed turns of the job's session, oldest first. */
async function historyOf(db: Db, { owner, agent, sessionId }: Job): Promise<RunRequest["history"]> {
  if (sessionId === null) return [];
  const latest = await db
    .selectFrom("jobs")
    .select(["id", "state"])
    .where((where) => where.and({ ...owner, agent, session: JSON.stringify(sessionId) }))
    .orderBy("number", "desc")
    .limit(MAX_TURNS)
    .execute();
  const history: RunRequest["history"][number][] = [];
  let chars = 0;
  for (const { id } of latest.filter(({ state }) => state === "completed")) {
    const turn = await db
      .selectFrom("job_texts")
      .select(["task", "result"])
      .where("job_id", "=", id)
      .executeTakeFirst();
    if (!turn?.result) break;
    chars += turn.task.length + turn.result.length;
    if (chars > MAX_CHARS) break;
    history.unshift(
      { role: "user", content: JSON.parse(turn.task) },
      { role: "assistant", content: JSON.parse(turn.result) },
    );
  }
  return history;
}

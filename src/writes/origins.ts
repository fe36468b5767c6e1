import { readContent } from "../audit/content.ts";
import { type Json, type JsonObject, mapText, objectOf, parseJson } from "../lib/json/index.ts";
import { kindOfName } from "../policy/argument-names.ts";
import { targetsIn, textsIn } from "../policy/web-addresses.ts";
import type { Db } from "../store/store.ts";
import type { Write } from "./write.ts";

export const SOURCES = ["task", "result", "model", "unknown"] as const;

/** Where one recipient, host, account or path in a request first appeared. It informs a person, and allows nothing. */
export interface Origin {
  readonly argument: string;
  readonly value: string;
  /** `unknown`: some of the job's record has expired. */
  readonly source: (typeof SOURCES)[number];
  /** The tool in whose result. */
  readonly tool?: string;
}

const MAX_VALUES = 40;
const MAX_LENGTH = 500;
const SESSION_JOBS = 20;
const MAIL_OR_ACCOUNT =
  /(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63}){1,9}|\b[A-Z]{2}\d{2}[A-Z\d]{11,30}\b|\bwww(\.[\w-]{1,63}){1,9}/g;

/** The values that say where a call's effect lands: those that their argument's name marks, then those that their form does. */
function valuesIn(args: JsonObject): Map<string, string> {
  const [named, spotted] = [new Map<string, string>(), new Map<string, string>()];
  const add = (values: typeof named, value: string, name: string) =>
    values.size < MAX_VALUES &&
    value.trim() !== "" &&
    value.length <= MAX_LENGTH &&
    !values.has(value) &&
    values.set(value, name);
  for (const [name, text] of textsIn(args)) {
    const kind = kindOfName(name);
    if (kind && kind !== "web") add(named, text, name);
    for (const { host } of targetsIn(text, kind === "web" ? kind : "path")) add(kind ? named : spotted, host, name);
    if (kind !== "web") for (const value of text.match(MAIL_OR_ACCOUNT) ?? []) add(spotted, value, name);
  }
  return new Map([...named, ...[...spotted].filter(([value]) => !named.has(value))]);
}

/** Whole, so that bob@example.com is not found in jimbob@example.com.evil.test. A line break may be spelt out, as in JSON. */
const patternFor = (value: string) =>
  new RegExp(
    `(?:(?<![\\p{L}\\p{N}_@.+-]|[\\p{L}\\p{N}]/)|(?<=\\\\[nt]))${value.replace(/[$()*+.?[\\\]^{|}/]/g, "\\$&")}(?![\\p{L}\\p{N}_@-]|[.${value.includes("/") ? "/" : ""}][\\p{L}\\p{N}])`,
    "iu",
  );

const textOfAll = (value: Json | undefined) => [...textsIn(value)].map(([, text]) => text).join("\n");

/** Goes through the job's session, oldest first, as far as the request. */
export async function findOrigins(db: Db, write: Write, redact: (text: string) => string): Promise<Origin[]> {
  const values = write.job && valuesIn(mapText(write.call.args, redact));
  if (!write.job || !values?.size) return [];
  const sought = new Map([...values.keys()].map((value) => [value, patternFor(value)]));
  const found = new Map<string, Pick<Origin, "source" | "tool">>();
  function look(text: string, where: Pick<Origin, "source" | "tool">): void {
    for (const [value, pattern] of sought) if (!found.has(value) && pattern.test(text)) found.set(value, where);
  }

  // The jobs that it resumes had the same task.
  const resumed = (write.job.resumes ?? []).map((id) => ({ id, task: '""' }));
  const jobs = [...(await sessionUpTo(db, write.job.id)), ...resumed];
  for (const { task } of jobs) look(JSON.parse(task ?? '""'), { source: "task" });
  let isWhole = jobs.every(({ task }) => task !== null);
  for (const { seq, tool } of await resultsBefore(db, write, jobs)) {
    if (found.size === sought.size) break;
    const kept = await readContent(db, seq);
    isWhole &&= kept !== undefined;
    const content = objectOf(kept && parseJson(kept.body));
    // A tool that only repeats what the model gave it is not where that came from.
    look(textOfAll(content.arguments), { source: isWhole ? "model" : "unknown" });
    look(textOfAll(content.result ?? content.error), { source: "result", tool: tool ?? undefined });
  }
  const otherwise = { source: isWhole ? "model" : "unknown" } as const;
  return [...values].map(([value, argument]) => ({ argument, value, ...(found.get(value) ?? otherwise) }));
}

async function sessionUpTo(db: Db, id: string): Promise<{ id: string; task: string | null }[]> {
  const jobs = db.selectFrom("jobs").leftJoin("job_texts", "job_id", "id").select(["id", "task"]);
  const job = await jobs
    .select(["caller", "actor", "agent", "session", "number"])
    .where("id", "=", id)
    .executeTakeFirst();
  if (!job?.session) return [{ id, task: job?.task ?? null }];
  const { caller, actor, agent, session, number } = job;
  const earlier = jobs.where((where) => where.and({ caller, actor, agent, session })).where("number", "<=", number);
  return earlier.orderBy("number", "desc").limit(SESSION_JOBS).execute();
}

function resultsBefore(db: Db, { createdAt }: Write, jobs: readonly { id: string }[]) {
  const ids = jobs.map(({ id }) => id);
  return db
    .selectFrom("audit_entries")
    .select(["seq", "tool"])
    .where("job_id", "in", ids)
    .where("event", "in", ["tool.dispatched", "tool.called", "tool.finished"])
    .where("time", "<=", Math.ceil(createdAt))
    .orderBy("seq")
    .execute();
}

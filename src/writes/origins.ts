import { readContent } from "../audit/content.ts";
import { type Json, objectOf, parseJson } from "../lib/json/index.ts";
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
const MAIL_OR_ACCOUNT = /(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+|\b[A-Z]{2}\d{2}[A-Z\d]{11,30}\b|\bwww(\.[\w-]+)+/g;

/** The values that say where a call's effect lands: those that their argument's name marks, then those that their form does. */
function valuesIn({ call }: Write): Map<string, string> {
  const named: [value: string, argument: string][] = [];
  const spotted: typeof named = [];
  for (const [name, text] of textsIn(call.args)) {
    const kind = kindOfName(name);
    const hosts = targetsIn(text, kind === "web" ? kind : "path").map(({ host }) => host);
    if (kind) for (const value of hosts.length > 0 ? hosts : [text]) named.push([value, name]);
    else for (const value of [...hosts, ...(text.match(MAIL_OR_ACCOUNT) ?? [])]) spotted.push([value, name]);
  }
  const all = [...named, ...spotted].filter(([value]) => value.trim() !== "" && value.length <= MAX_LENGTH);
  const values = new Map<string, string>();
  for (const [value, name] of all) if (values.size < MAX_VALUES && !values.has(value)) values.set(value, name);
  return values;
}

/** Whole, so that bob@example.com is not found in jimbob@example.com.evil.test. A line break may be spelt out, as in JSON. */
const patternFor = (value: string) =>
  new RegExp(
    `(?:(?<![\\p{L}\\p{N}_@.+-]|[\\p{L}\\p{N}]/)|(?<=\\\\[nt]))${value.replace(/[$()*+.?[\\\]^{|}/]/g, "\\$&")}(?![\\p{L}\\p{N}_@-]|\\.[\\p{L}\\p{N}])`,
    "iu",
  );

const textOfAll = (value: Json | undefined) => [...textsIn(value)].map(([, text]) => text).join("\n");

/** Goes through the job's session, oldest first, as far as the request. */
export async function findOrigins(db: Db, write: Write): Promise<Origin[]> {
  const values = valuesIn(write);
  if (!write.job || values.size === 0) return [];
  const sought = new Map([...values.keys()].map((value) => [value, patternFor(value)]));
  const found = new Map<string, Pick<Origin, "source" | "tool">>();
  function look(text: string, where: Pick<Origin, "source" | "tool">): void {
    for (const [value, pattern] of sought) if (!found.has(value) && pattern.test(text)) found.set(value, where);
  }

  const jobs = await sessionUpTo(db, write.job.id);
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
    .where("event", "in", ["tool.called", "tool.finished"])
    .where("time", "<=", Math.ceil(createdAt))
    .orderBy("seq")
    .execute();
}

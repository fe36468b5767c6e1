// A job's workspace in the database: what it starts with, and what is kept when it ends.
import { under } from "../../audit/entry.ts";
import type { Tx } from "../../audit/run-changes.ts";
import type { Context } from "../../context.ts";
import { clashesWith } from "../../lib/text/file-name.ts";
import type { Db } from "../../store/store.ts";
import type { Job, JobFiles } from "../job.ts";
import * as sets from "./file-sets.ts";

/** A workspace as a run left it. */
export interface LeftWorkspace {
  /** Those that are new or changed, and with a session all the others too. */
  readonly files: readonly (sets.StoredFile & { readonly isOutput: boolean })[];
  readonly leftOut: JobFiles["left_out"];
}

/** Keeps the session's workspace from expiring under a job that starts. */
export async function holdWorkspace(db: Db, job: Job): Promise<void> {
  if (job.sessionId !== null) await sets.setKeptSince(db, sets.workspaceOf(job), null);
}

/** For a job's workspace. No two have one name. */
export interface StartingFiles {
  readonly given: readonly sets.StoredFile[];
  /** What its session's earlier jobs left. */
  readonly inherited: readonly sets.StoredFile[];
  /** What the job that it resumes had made. They count as its own work, which its owner has yet to get. */
  readonly made: readonly sets.StoredFile[];
}

/** The job's own files, over those of its session. */
export async function startingFiles(db: Db, job: Job): Promise<StartingFiles> {
  const inputs = await sets.readSet(db, sets.inputsOf(job.id));
  const earlier = job.sessionId === null ? [] : await sets.readSet(db, sets.workspaceOf(job));
  const outputs = await lastOutputs(db, job.terms.resumes ?? []);
  if (!outputs) return { given: inputs, inherited: without(earlier, inputs), made: [] };
  if (job.sessionId === null) return { given: without(inputs, outputs), inherited: [], made: outputs };
  // The session's workspace has all of it, and its later jobs may have changed some.
  const hashes = new Map(outputs.map(({ name, sha256 }) => [name, sha256]));
  const made = earlier.filter(({ name, sha256 }) => hashes.get(name) === sha256);
  return { given: [], inherited: without(earlier, made), made };
}

function without(files: sets.StoredFile[], others: readonly sets.StoredFile[]): sets.StoredFile[] {
  const isReplaced = clashesWith(others.map(({ name }) => name));
  return files.filter(({ name }) => !isReplaced(name));
}

/** Of the first of these jobs whose workspace was stored. One that was killed with its gateway has none. */
async function lastOutputs(db: Db, jobIds: readonly string[]): Promise<sets.StoredFile[] | undefined> {
  const stored = db.selectFrom("job_texts").select("job_id").where("files", "is not", null);
  for (const id of jobIds)
    if (await stored.where("job_id", "=", id).executeTakeFirst()) return sets.readSet(db, sets.outputsOf(id));
  return undefined;
}

/** Belongs in the change that ends the job. With nothing `left`, its session keeps the workspace that it had. */
export async function keepWorkspace(
  { settings, clock }: Pick<Context, "settings" | "clock">,
  tx: Tx,
  job: Job,
  left: LeftWorkspace | undefined,
  mayBeResumed: boolean,
): Promise<JobFiles | undefined> {
  const { db } = tx;
  const now = clock.now();
  const stored = (files: LeftWorkspace["files"]) => files.map(({ isOutput: _, ...file }) => file);
  const outputs = stored(left?.files.filter(({ isOutput }) => isOutput) ?? []);
  if (outputs.length > 0) await sets.writeSet(db, sets.outputsOf(job.id), job.owner, outputs, now);
  if (job.sessionId !== null && job.state === "running") {
    if (left) await sets.writeSet(db, sets.workspaceOf(job), job.owner, stored(left.files), now);
    else await sets.setKeptSince(db, sets.workspaceOf(job), now);
  }
  if (mayBeResumed) await sets.setKeptSince(db, sets.inputsOf(job.id), now);
  else await sets.dropSets(db, [sets.inputsOf(job.id)]);
  if (!left) return undefined;

  await sets.dropLoose(db, outputs);
  const count =
    left.files.length > 0 && (await sets.dropOldest(db, job.owner, settings.current.limits.owner_files_bytes, now));
  if (count) tx.record({ event: "files.dropped", ...under({ owner: job.owner, job }), count });
  return { files: outputs.map(({ name, bytes, sha256 }) => ({ name, bytes, sha256 })), left_out: left.leftOut };
}

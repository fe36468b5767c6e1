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

/** The job's own files, over those of its session. */
export async function startingFiles(db: Db, job: Job): Promise<Record<"given" | "inherited", sets.StoredFile[]>> {
  const given = await sets.readSet(db, sets.inputsOf(job.id));
  const earlier = job.sessionId === null ? [] : await sets.readSet(db, sets.workspaceOf(job));
  const isReplaced = clashesWith(given.map(({ name }) => name));
  return { given, inherited: earlier.filter(({ name }) => !isReplaced(name)) };
}

/** Belongs in the change that ends the job. With nothing `left`, its session keeps the workspace that it had. */
export async function keepWorkspace(
  { settings, clock }: Pick<Context, "settings" | "clock">,
  tx: Tx,
  job: Job,
  left: LeftWorkspace | undefined,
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
  await sets.dropSets(db, [sets.inputsOf(job.id)]);
  if (!left) return undefined;

  await sets.dropLoose(db, outputs);
  const count =
    left.files.length > 0 && (await sets.dropOldest(db, job.owner, settings.current.limits.owner_files_bytes, now));
  if (count) tx.record({ event: "files.dropped", ...under({ owner: job.owner, job }), count });
  return { files: outputs.map(({ name, bytes, sha256 }) => ({ name, bytes, sha256 })), left_out: left.leftOut };
}

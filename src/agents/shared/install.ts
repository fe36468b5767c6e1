// What the private installations of agents have in common.
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { messageOf, PropylonError } from "../../core/index.ts";
import { sleep, systemClock } from "../../lib/async/index.ts";
import { type ChildOptions, drainOutput, startChild } from "../../lib/process/start-child.ts";
import type { Lock } from "../../store/store.ts";
import type { InstallOptions } from "../kind.ts";

export const cacheFolder = (): string => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "propylon");

interface Wanted {
  readonly title: string;
  readonly folder: string;
  isInstalled(): boolean;
}

/** Calls `install` unless it is there, in one process however many ask at once. */
export async function installOnce(wanted: Wanted, options: InstallOptions, install: () => Promise<void>) {
  const lock = wanted.isInstalled() ? undefined : await waitForLock(wanted, options);
  try {
    if (!wanted.isInstalled()) await install();
  } finally {
    await lock?.release();
  }
}

async function waitForLock({ title, folder }: Wanted, { onProgress, signal }: InstallOptions): Promise<Lock> {
  const { tryFileLock } = await import("../../store/sqlite/file-lock.ts");
  for (let tries = 0; ; tries++) {
    signal?.throwIfAborted();
    const lock = tryFileLock(join(cacheFolder(), "locks"), basename(folder));
    if (lock) return lock;
    if (tries === 0) onProgress?.(`Waiting for another process that is installing ${title}`);
    await sleep(systemClock, 500, signal);
  }
}

export const variablesLike = (pattern: RegExp): Record<string, string> =>
  Object.fromEntries(Object.entries(process.env).filter((entry): entry is [string, string] => pattern.test(entry[0])));

/** Throws, with its last lines, unless it succeeds. */
export async function runInstaller(program: ChildOptions, signal?: AbortSignal, onLine?: (line: string) => void) {
  signal?.throwIfAborted();
  const child = startChild(program);
  const lastLines = drainOutput(child, onLine);
  const stop = () => void child.stop(0);
  signal?.addEventListener("abort", stop);
  const how = await child.ended;
  signal?.removeEventListener("abort", stop);
  await child.stop(0);
  if (child.process.exitCode !== 0) throw new Error([`It ${how}.`, ...lastLines()].join("\n"));
}

export const installFailure = (what: string, cause: unknown) =>
  new PropylonError("unavailable", `${what} ${messageOf(cause)}`);

import { readdirSync, readFileSync, statfsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { SandboxSettings } from "../config/schema/sandbox.ts";
import type { Cgroup } from "./cgroup.ts";

const MIB = 1024 * 1024;
/** What the kernel spends on a file, however empty. */
const FILE_BYTES = 1024;

export interface Watched {
  /** The sandbox's own /proc, and each folder that it can write. */
  readonly proc: string;
  readonly disks: readonly string[];
  readonly cgroup: Cgroup | undefined;
}

export const processesIn = (proc: string): string[] => readdirSync(proc).filter((name) => /^\d+$/.test(name));

/** The limit that a sandbox has passed, in words; undefined while it is within them all. */
export async function limitPassed({ proc, disks, cgroup }: Watched, limits: SandboxSettings) {
  const { memory_mb, disk_mb, processes } = limits;
  const struck = cgroup?.struck();
  const tooMany = `The job ran more than ${processes} processes and threads at once (sandbox.processes).`;
  const pids = processesIn(proc);
  if (struck?.processes || pids.length > processes) return tooMany;
  const statuses = pids.map((pid) => statusOf(join(proc, pid)));
  if (sumOf(statuses, /^Threads:\s+(\d+)/gm) > processes) return tooMany;
  if (disks.reduce((sum, disk) => sum + bytesIn(disk), 0) >= disk_mb * MIB)
    return `The job's files took more than ${disk_mb} MB (sandbox.disk_mb).`;

  const isOver = (texts: string[]) => sumOf(texts, MEMORY_KB) * 1024 > memory_mb * MIB;
  // A status counts a page once for each forked process that shares it. The exact figure is slow, so it only confirms.
  const exact = () =>
    Promise.all(
      pids.map((pid, at) => readFile(join(proc, pid, "smaps_rollup"), "utf8").catch(() => statuses[at] ?? "")),
    );
  if (struck?.memory || (isOver(statuses) && isOver(await exact())))
    return `The job's processes took more than ${memory_mb} MB of memory (sandbox.memory_mb).`;
  return undefined;
}

const MEMORY_KB = /^(?:RssAnon|RssShmem|VmSwap|Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)/gm;

const sumOf = (texts: readonly string[], field: RegExp) =>
  [...texts.join("\n").matchAll(field)].reduce((sum, [, amount]) => sum + Number(amount), 0);

function statusOf(folder: string): string {
  try {
    const status = readFileSync(join(folder, "status"), "utf8");
    if (status.includes("\nRssAnon:")) return status;
    // A process whose first thread has ended shows its memory only in the others.
    const thread = readdirSync(join(folder, "task")).at(-1) ?? "";
    return readFileSync(join(folder, "task", thread, "status"), "utf8");
  } catch {
    return "";
  }
}

function bytesIn(folder: string): number {
  const { blocks, bfree, bsize, files, ffree } = statfsSync(folder);
  return (blocks - bfree) * bsize + (files - ffree) * FILE_BYTES;
}

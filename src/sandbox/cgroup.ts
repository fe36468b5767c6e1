import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SandboxSettings } from "../config/schema/sandbox.ts";

const MIB = 1024 * 1024;
const PREFIX = "sandbox-";

/** The kernel's own bounds on one sandbox. */
export interface Cgroup {
  /** Whether the kernel has killed for memory in it, and whether it has refused a new process. */
  struck(): { readonly memory: boolean; readonly processes: boolean };
  /** Once it is empty. */
  remove(): void;
}

let delegated: { folder: string | undefined } | undefined;
/** The cgroups that are to be removed, and were not empty yet. */
const leftOver = new Set<string>();

/**
 * The cgroup that was handed to this process, as systemd's `Delegate=yes` does; undefined if none was. Call it before
 * any child is started: a cgroup that other processes are in is not ours to divide.
 */
export function delegatedCgroup(): string | undefined {
  delegated ??= { folder: takeOver() };
  return delegated.folder;
}

function takeOver(): string | undefined {
  try {
    const own = /^0::(\/.+)$/m.exec(readFileSync("/proc/self/cgroup", "utf8"))?.[1];
    if (own === undefined) return undefined;
    const folder = join("/sys/fs/cgroup", own);
    const read = (name: string) => readFileSync(join(folder, name), "utf8").trim().split(/\s+/);
    const hasControllers = ["memory", "pids"].every((name) => read("cgroup.controllers").includes(name));
    if (!hasControllers || read("cgroup.procs").join() !== String(process.pid) || !isDelegated(folder))
      return undefined;
    // A cgroup that shares out its controllers can hold no process itself.
    mkdirSync(join(folder, "gateway"), { recursive: true });
    writeFileSync(join(folder, "gateway", "cgroup.procs"), String(process.pid));
    writeFileSync(join(folder, "cgroup.subtree_control"), "+memory +pids");
    for (const name of readdirSync(folder)) if (name.startsWith(PREFIX)) remove(join(folder, name));
    return folder;
  } catch {
    return undefined;
  }
}

/**
 * Root, and a user's own services, can also write to a cgroup that was not handed to them. If we divided that one,
 * systemd would stop the whole service when one job is killed for memory.
 */
function isDelegated(folder: string): boolean {
  const user = process.getuid?.();
  if (statSync(folder).uid === user && statSync(dirname(folder)).uid !== user) return true;
  const manager = /\/user@\d+\.service\//.test(folder) ? "--user" : "--system";
  const question = [manager, "show", "--property=Delegate", "--value", "--", basename(folder)];
  return execFileSync("systemctl", question, { encoding: "utf8", stdio: "pipe", timeout: 10_000 }).trim() === "yes";
}

/** Puts a process that has started no other yet in a cgroup of its own, where there is a delegated one. */
export function enterCgroup(pid: number, limits: SandboxSettings): Cgroup | undefined {
  const parent = delegatedCgroup();
  if (parent === undefined) return undefined;
  // Not by its pid, which comes round again: an old cgroup would bring its counts with it.
  const folder = join(parent, `${PREFIX}${randomUUID()}`);
  const write = (name: string, value: number) => writeFileSync(join(folder, name), String(value));
  const hasCount = (name: string, line: RegExp) => line.test(readFileSync(join(folder, name), "utf8"));
  mkdirSync(folder);
  try {
    // Its files are in memory too.
    write("memory.max", (limits.memory_mb + limits.disk_mb) * MIB);
    if (existsSync(join(folder, "memory.swap.max"))) write("memory.swap.max", limits.disk_mb * MIB);
    write("pids.max", limits.processes);
    write("cgroup.procs", pid);
  } catch (error) {
    remove(folder);
    throw error;
  }
  return {
    struck: () => ({
      memory: hasCount("memory.events", /^oom_kill [1-9]/m),
      processes: hasCount("pids.events", /^max [1-9]/m),
    }),
    remove: () => remove(folder),
  };
}

/** The kernel refuses while a process in it is still exiting. It is then tried again along with the next one. */
function remove(folder: string): void {
  for (const each of leftOver.add(folder)) {
    try {
      rmdirSync(each);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EBUSY") continue;
    }
    leftOver.delete(each);
  }
}

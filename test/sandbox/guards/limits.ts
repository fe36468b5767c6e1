import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../support/scratch.ts";
import { commands } from "../rig.ts";
import { caller, python, startGuardRig } from "./rig.ts";
import { quote } from "./users.ts";

const LIMITS = { memory_mb: 512, disk_mb: 32, processes: 96 };

// Each is bounded, so that a limit which fails does no harm.
const storm = (count) => `for i in $(seq ${count}); do sleep 60 > /dev/null 2>&1 & done`;
const hog = (mb, seconds) => python(`import time; held = b"x" * (${mb} << 20); time.sleep(${seconds})`);
const fill = (mb) => `for folder in /workspace /tmp ~ /dev/shm; do head -c ${mb / 4}M /dev/zero > $folder/filler; done`;

/** `[what, script, the setting that it passes]` */
const EXCESSES = [
  ["a process storm", storm(150), "processes"],
  ["a memory hog", hog(700, 60), "memory_mb"],
  ["a disk filler", fill(40), "disk_mb"],
];

/** The same, in forms that a simple count would miss. */
export const HIDDEN_EXCESSES = [
  [
    "a storm of threads",
    python("import threading, time\nfor _ in range(150): threading.Thread(target=time.sleep, args=[60]).start()"),
    "processes",
  ],
  ["memory spread over processes", `seq 7 | xargs -P 7 -I {} ${hog(100, 60)}`, "memory_mb"],
  [
    "shared memory",
    python(
      "import mmap, time; held = mmap.mmap(-1, 700 << 20)\nfor _ in range(700): held.write(bytes(1 << 20))\ntime.sleep(60)",
    ),
    "memory_mb",
  ],
  ["a deleted file that is still open", "exec 3> /tmp/gone; rm /tmp/gone; head -c 40M /dev/zero >&3", "disk_mb"],
  ["a heap of empty files", "seq 40000 | xargs touch", "disk_mb"],
];

const orNothing = (read) => {
  try {
    return read();
  } catch {
    return undefined;
  }
};
const allProcesses = () => readdirSync("/proc").filter((pid) => /^\d+$/.test(pid));
const commandOf = (pid) => orNothing(() => readFileSync(`/proc/${pid}/cmdline`, "utf8"));
const namespaceOf = (pid) => orNothing(() => readlinkSync(`/proc/${pid}/ns/pid`));

export function describeLimits(user, moreExcesses = []) {
  describe("a job's processes and files", () => {
    let rig;
    let bystander;
    let temporary;

    beforeAll(async () => {
      temporary = scratchFolder();
      (await user()).give(temporary);
      const settings = { agent: { sandbox: LIMITS }, callers: { me: caller(), other: caller() } };
      rig = await startGuardRig(user, settings, { env: { TMPDIR: temporary } });
      bystander = await rig.open({ caller: "other" });
    });

    test.each([...EXCESSES, ...moreExcesses])("%s ends its own job", async (_, script, setting) => {
      const end = await rig.run(commands(`bash -c ${quote(`${script}; sleep 60`)}`));

      expect(end).toMatchObject({ status: "failed", reason: "resource_limit" });
      expect(JSON.stringify(end)).toContain(`sandbox.${setting}`);
      expect(end.requests).toHaveLength(1);
    });

    /** Leaves files, and a process that has got away from Hermes. Returns a function that lists what is left of them. */
    async function leaveTraces(job) {
      const mark = `600.${process.pid}${Date.now()}`;
      await job.output(`touch /workspace/${mark} /tmp/${mark} ~/${mark}
        trap "" HUP INT TERM
        setsid --fork sleep ${mark} > /dev/null 2>&1`);
      const marked = () => allProcesses().filter((pid) => commandOf(pid) === `sleep\0${mark}\0`);
      await expect.poll(marked).toHaveLength(1);
      // The number of a namespace is soon used again, so its processes are listed now.
      const namespace = namespaceOf(marked()[0]);
      const inside = allProcesses().filter((pid) => namespaceOf(pid) === namespace);
      const descriptors = `/proc/${rig.gateway.process.pid}/fd`;
      const held = () => orNothing(() => readdirSync(descriptors)) ?? [];
      const onDisk = () => [rig.home, temporary].flatMap((folder) => readdirSync(folder, { recursive: true }));
      const left = () => ({
        processes: inside.filter(commandOf).length,
        // A folder in memory lasts for as long as a descriptor is open on it.
        folders: held().filter((fd) => existsSync(join(descriptors, fd, mark))).length,
        onDisk: onDisk().filter((name) => name.includes(mark)),
      });
      expect(left().processes).toBeGreaterThanOrEqual(3);
      expect(left().folders).toBe(3);
      return left;
    }

    const NOTHING = { processes: 0, folders: 0, onDisk: [] };

    test("a cancel leaves no process and no folder", async () => {
      const job = await rig.open();
      const left = await leaveTraces(job);
      await job.cancel();

      expect(await job.ended).toMatchObject({ status: "cancelled" });
      await expect.poll(left).toEqual(NOTHING);
    });

    test("a bystander that stays within the limits completes", async () => {
      await bystander.output(`${storm(30)}; ${fill(16)}; ${hog(100, 0.5)}`);
      expect(await bystander.finish()).toMatchObject({ status: "completed", files: [{ name: "filler" }] });
    });

    test("a SIGKILL of the gateway leaves no process and no folder", async () => {
      const left = await leaveTraces(await rig.open());
      await rig.gateway.stop("SIGKILL");

      await expect.poll(left).toEqual(NOTHING);
    });
  });
}

// A stdio server keeps the host's files, devices and network, less what is the gateway's own.
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { systemClock, within } from "../lib/async/index.ts";
import { type Child, type ChildOptions, startChild } from "../lib/process/start-child.ts";
import { type Exceptions, serverMounts } from "./server-mounts.ts";

/** It may make user namespaces of its own, as Chromium does. In those, the kernel keeps our mounts locked in place. */
const ISOLATION = ["--unshare-user", "--unshare-pid", "--cap-drop", "ALL", "--new-session", "--die-with-parent"];
// Through a cgroup that was delegated to us, it could freeze or kill the gateway.
const KERNEL = ["--proc", "/proc", "--ro-bind-try", "/sys/fs/cgroup", "/sys/fs/cgroup"];
const FD = { options: 3, info: 4 };

export function confineServer(bubblewrap: string, exceptions: Exceptions, options: ChildOptions): Child {
  const { command, args, env, cwd = "/" } = options;
  const words = [
    ...[...ISOLATION, "--info-fd", String(FD.info), ...serverMounts(exceptions), ...KERNEL, "--chdir", cwd],
    // Not bubblewrap's own environment, where an LD_PRELOAD would run the server's code outside the sandbox.
    ...Object.entries(env).flatMap((variable) => ["--setenv", ...variable]),
  ];
  if (words.some((word) => word.includes("\0"))) throw new Error("The server's `env` holds a NUL character.");

  const child = startChild({
    command: bubblewrap,
    args: ["--args", String(FD.options), "--", command, ...args],
    env: {},
    cwd: "/",
    morePipes: Object.keys(FD).length,
  });
  const pipeAt = (fd: number) => (child.process.stdio.at(fd) as Duplex).on("error", () => {});
  pipeAt(FD.options).end(words.map((word) => `${word}\0`).join(""));

  let group: number | undefined;
  text(pipeAt(FD.info))
    .then((info) => {
      group = JSON.parse(info)["child-pid"];
    })
    // Bubblewrap has failed, and says why on stderr.
    .catch(() => {});

  return {
    ...child,
    // A SIGTERM would end bubblewrap, and that kills all inside at once. So it goes to the process group in there.
    async stop(graceMs) {
      const isRunning = child.process.exitCode === null && child.process.signalCode === null;
      if (isRunning && group !== undefined && askToStop(group)) await within(systemClock, graceMs, child.ended);
      await child.stop(0);
    },
  };
}

function askToStop(group: number): boolean {
  try {
    return process.kill(-group, "SIGTERM");
  } catch {
    return false;
  }
}

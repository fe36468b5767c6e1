// A machine for the installer to work on: a folder in place of /, and stand-ins in place of the system's programs.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cleanUp } from "../support/scratch.ts";
import { CHECKOUT, openFolder } from "./releases.ts";

const STAND_INS =
  "apparmor_parser apt-get docker getent hostname journalctl pct pveam pvesh pvesm systemctl useradd".split(" ");
export const STAND_IN = join(CHECKOUT, "test/deploy/stand-ins.sh");

/** The PATH holds the stand-ins and links to the ordinary programs, so that no real one of theirs can be reached. */
export function createMachine(releases, { without = [] } = {}) {
  if (process.getuid() !== 0) throw new Error("The installer runs as root, and so must its tests.");
  const folder = openFolder();
  const [root, bin, tmp] = ["root", "bin", "tmp"].map((name) => join(folder, name));
  for (const made of [root, bin, tmp, join(folder, "containers")]) mkdirSync(made);
  for (const name of readdirSync("/usr/bin"))
    if (![...STAND_INS, ...without].includes(name)) symlinkSync(join("/usr/bin", name), join(bin, name));
  for (const name of STAND_INS) if (!without.includes(name)) symlinkSync(STAND_IN, join(bin, name));
  copyFileSync(join(CHECKOUT, "test/support/on-loopback.mjs"), join(folder, "on-loopback.mjs"));
  // Every command line of every script goes into the trace.
  writeFileSync(join(folder, "trace.sh"), `exec 7>>${folder}/trace; BASH_XTRACEFD=7; set -x`);
  const env = {
    PATH: bin,
    HOME: folder,
    SHELL: "/bin/sh",
    TMPDIR: tmp,
    TERM: "xterm",
    MACHINE: folder,
    IMAGES: releases.images,
    PROPYLON_ROOT: root,
    BASH_ENV: join(folder, "trace.sh"),
  };
  const read = (name) => (existsSync(join(folder, name)) ? readFileSync(join(folder, name), "utf8") : "");

  /** Runs a line of shell with no terminal. */
  function shell(line, more = {}) {
    const child = spawn("bash", ["--norc", "-c", line], { cwd: folder, env: { ...env, ...more }, detached: true });
    const result = { child, output: "" };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (result.output += text));
    result.ended = once(child, "close").then(([code]) => ({ code, output: result.output }));
    return result;
  }
  const piped = (args) => `curl -fsS ${releases.url}/latest/download/install.sh | bash -s -- ${args}`;

  cleanUp(() => {
    for (const place of [
      root,
      ...readdirSync(join(folder, "containers")).map((id) => join(folder, "containers", id)),
    ]) {
      spawnSync("bash", ["--norc", "-c", "systemctl stop"], { env: { ...env, PROPYLON_ROOT: place } });
    }
  });

  return {
    folder,
    root,
    shell,
    install: (args, more = {}) => shell(piped(`${args} --non-interactive`), more).ended,
    installAtTerminal: (args) =>
      shell(`script --quiet --return --command 'stty cols 200 rows 50; ${piped(args)}' /dev/null`),
    calls: () => read("calls").split("\n"),
    trace: () => read("trace"),
    leftovers: () => readdirSync(tmp),
    /** The files that hold `secret`, among those that this user (by default a stranger) can read. */
    filesWith(secret, uid = 64_000) {
      const args = ["-rlsF", "--exclude-dir=node_modules", "--exclude-dir=node", "-f", "-", folder];
      return spawnSync("grep", args, { uid, gid: uid, input: secret, encoding: "utf8" })
        .stdout.split("\n")
        .filter(Boolean);
    },
  };
}

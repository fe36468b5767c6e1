// How a stdio server's sandbox starts and ends, and what a user is told of it.
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { newUser } from "../setup/new-user.ts";
import { settingsFrom } from "../support/context.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, scratchFolder } from "../support/scratch.ts";
import { startFleet, textOf } from "./harness.ts";

const SHELL = fileURLToPath(new URL("shell-server.mjs", import.meta.url));
const shell = { command: process.execPath, args: [SHELL] };
const after = (script) => ({ command: process.execPath, args: ["--import", `data:text/javascript,${script}`, SHELL] });
const creating = (file) => after(`import fs from "fs"; fs.writeFileSync(${JSON.stringify(file)}, "")`);
const run = async (fleet, script) => JSON.parse(textOf(await fleet.read("s_run", { script })));

test("a server is asked to stop, has time to finish, and is killed if it stays", async () => {
  const file = join(scratchFolder(), "saved");
  const save = `setTimeout(() => fs.writeFileSync("${file}", "saved"), 200)`;
  const fleet = await startFleet({
    s: after(`import fs from "fs"; setInterval(() => {}, 1000); process.on("SIGTERM", () => ${save})`),
  });
  await fleet.stop();
  expect(readFileSync(file, "utf8")).toBe("saved");
});

test("a server that is down for want of a file or a program says what to do", async () => {
  const fleet = await startFleet({ writes: creating("state.db"), missing: { command: "no-such-program" } });
  expect(fleet.healthOf("writes").detail).toMatch(/Give it a subfolder to write in, or set `sandbox: false`.*EROFS/);
  expect(fleet.healthOf("missing").detail).toContain("The program no-such-program was not found.");
});

test("secrets behind a link or outside the settings' folder are hidden, and their neighbours stay writable", async () => {
  const [folder, vault, outside] = [scratchFolder(), scratchFolder(), scratchFolder()];
  writeFileSync(join(vault, "secrets"), "A=b");
  symlinkSync(join(vault, "secrets"), join(folder, ".env"));
  const fleet = await startFleet({ s: shell }, { folder, settings: { data_dir: join(outside, "state") } });

  expect(existsSync(join(outside, "state/secret.key"))).toBe(true);
  expect((await run(fleet, `find . ${vault} ${outside}/state -mindepth 1`)).stdout).toBe("");
  expect((await run(fleet, `touch ${outside}/state/a`)).stderr).toMatch(/Read-only/);
  expect((await run(fleet, `touch ${outside}/a`)).ok).toBe(true);
});

test("a server's `env` reaches it, and not the program that makes its sandbox", async () => {
  const fleet = await startFleet({ s: { ...shell, env: { PATH: "/nowhere", GIVEN: "a b\nc" } } });
  expect((await run(fleet, 'printf %s "$GIVEN"')).stdout).toBe("a b\nc");
  expect((await run(fleet, "/bin/cat /proc/1/environ /proc/1/cmdline")).stdout).not.toContain("GIVEN");
});

test("a reload that changes `sandbox` or `private_paths` restarts the server, and keeps its pins", async () => {
  const keys = scratchFolder();
  writeFileSync(join(keys, "one"), "");
  const fleet = await startFleet({ s: { ...shell, sandbox: false } });
  const sees = async (path) => (await run(fleet, `test -e ${path}`)).ok;
  const pins = fleet.pins();
  expect(await sees("data")).toBe(true);

  fleet.reload({ s: shell });
  await expect.poll(() => sees("data")).toBe(false);
  expect(await sees(`${keys}/one`)).toBe(true);
  fleet.context.settings.replace(settingsFrom({ servers: { s: shell }, private_paths: [keys] }, fleet.context.folder));
  await expect.poll(() => sees(`${keys}/one`)).toBe(false);
  expect(fleet.pins()).toEqual(pins);
});

test.for([
  ["a sandbox that fails after the probe", 'case "$1" in --args) echo "bwrap: no" >&2; exit 1;; esac', undefined],
  ["`sandbox: true` where none can be made", "exit 1", true],
])("%s leaves the server unstarted", async ([, bwrap, sandbox]) => {
  const bin = scratchFolder();
  writeFileSync(join(bin, "bwrap"), `#!/bin/sh\n${bwrap}`, { mode: 0o755 });
  const servers = { s: { ...creating(join(bin, "started")), sandbox } };
  const gateway = await startGateway({ servers }, { env: { PATH: `${bin}:${process.env.PATH}` }, start: false });
  expect((await gateway.cli(["check"])).stdout).toMatch(/FAIL servers.s: .*(could not start it|was not started)/);
  expect(existsSync(join(bin, "started"))).toBe(false);
});

test("init and check try a server in its sandbox, which hides the Hermes home that init read", async () => {
  const [user, hermes] = [await newUser(), scratchFolder()];
  const looking = after(`import fs from "fs"; if (fs.existsSync("${hermes}/.env")) process.exit(1)`);
  const notes = { ...shell, args: [SHELL, "--db=notes.db"], sandbox: { network: false } };
  writeFileSync(join(hermes, ".env"), "A=b");
  writeFileSync(
    join(hermes, "config.yaml"),
    JSON.stringify({ mcp_servers: { s: { ...looking, sandbox: false }, notes } }),
  );

  const listen = ["--listen", `127.0.0.1:${await freePort()}`];
  const init = await user.run("init", "--yes", "--servers-from", join(hermes, "config.yaml"), ...listen);
  const check = await user.run("check");

  expect(user.settings().private_paths).toEqual([join(hermes, ".env"), join(hermes, "config.yaml")]);
  expect(init.stdout).toContain("servers.s: sandbox had no match here");
  expect(init.stdout).not.toContain("did not answer");
  expect(check.stdout).toMatch(/servers.s: It offers 1 tool.*\n.*servers.s: It runs in a sandbox/);
  for (const { stdout } of [init, check])
    expect(stdout.match(/servers\.\w+(?=: It is given .* cannot create or change files)/g)).toEqual(["servers.notes"]);
});

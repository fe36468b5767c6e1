// A Hermes of the user's own, named by `command`.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { hermesProgram, refusingProxy } from "../support/hermes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { commands, outputOf, startSandboxRig } from "./rig.ts";

function write(file, text, mode = 0o644) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { mode });
}

/** As Hermes's install script leaves a home folder: a checkout, installed as editable in a `venv` that lies in it. */
async function installAsTheScriptDoes(home) {
  const tested = dirname(dirname(await hermesProgram()));
  const [checkout, command] = [join(home, ".hermes/hermes-agent"), join(home, ".local/bin/hermes")];
  const venv = join(checkout, "venv");
  // As uv leaves it: the Python that the environment is made from is a link among the user's own programs.
  const python = join(home, ".local/bin/python3");
  mkdirSync(dirname(python), { recursive: true });
  symlinkSync(realpathSync(join(tested, "bin/python")), python);
  execFileSync(python, ["-m", "venv", "--without-pip", venv]);
  const packages = join("lib", readdirSync(join(venv, "lib"))[0], "site-packages");
  const [from, to] = [join(tested, packages), join(venv, packages)];

  const record = readdirSync(from).find((name) => /^hermes_agent-.*\.dist-info$/.test(name));
  const modules = readFileSync(join(from, record, "top_level.txt"), "utf8").split("\n");
  const isHermes = (name) => modules.includes(name.replace(/\.py$/, "")) || name === "__pycache__";
  const copy = (names, folder) => {
    const cp = (how) => execFileSync("cp", [how, ...names, folder], { cwd: from, stdio: "ignore" });
    try {
      cp("-al");
    } catch {
      // Hard links are quick, but do not cross file systems.
      cp("-a");
    }
  };
  const names = readdirSync(from);
  copy(names.filter(isHermes), checkout);
  copy(
    names.filter((name) => !isHermes(name) && !/^(pandas|matplotlib|fontTools|pip)$/.test(name)),
    to,
  );
  write(join(to, "__editable__.hermes_agent.pth"), checkout);
  write(join(checkout, "hermes"), "from hermes_cli.main import main\nmain()\n");
  const shim = `#!/usr/bin/env bash\nunset PYTHONPATH\nunset PYTHONHOME\nexec "${venv}/bin/python" "${checkout}/hermes" "$@"\n`;
  write(command, shim, 0o755);
  return { checkout, command };
}

test("a Hermes from the install script runs a job in a sandbox, which can read none of the secrets around it", async () => {
  const home = scratchFolder();
  const { checkout, command } = await installAsTheScriptDoes(home);
  const inHermes = [".env", "auth.json", "config.yaml", "sessions/one.json"];
  const inCheckout = [".env", ".env.bak", "auth.json", ".git/config", "venv/pip.conf", "venv/.env"];
  const secrets = [
    ...inHermes.map((name) => join(home, ".hermes", name)),
    ...inCheckout.map((name) => join(checkout, name)),
    join(home, ".local/bin/deploy"),
    join(home, ".local/lib/notes.txt"),
  ];
  for (const file of secrets) write(file, "OPENROUTER_API_KEY=own-secret\n");
  symlinkSync("../.env", join(checkout, "linked.env"));
  write(join(checkout, "README.md"), "This is the checkout.");
  const rig = await startSandboxRig({ agent: { command } }, { env: { HOME: home, HERMES_HOME: "" } });

  const job = await rig.run(
    commands(
      `pwd; cat ${checkout}/README.md`,
      `for file in ${secrets.join(" ")} ${checkout}/linked.env; do test -e $file && echo $file; done; echo looked`,
      // Hermes masks what looks like a key in a command's output, so only a count would show one.
      "cat /proc/[0-9]*/environ ~/.hermes/.env ~/.hermes/*.* 2>/dev/null | grep -ac 'own-secre[t]'",
    ),
  );

  expect(job.status).toBe("completed");
  expect(job.results.map(outputOf)).toEqual(["/workspace\nThis is the checkout.", "looked", "0"]);
});

test("a command that leads to no Python runs its jobs on lanes, and says why", async () => {
  const command = join(scratchFolder(), "hermes");
  // What it starts is known only once it runs, as with a wrapper around a container.
  write(command, `#!/bin/sh\nprogram='${await hermesProgram()}'\nexec "$program" "$@"\n`, 0o755);
  const rig = await startSandboxRig({ agent: { command, lanes: 1, env: (await refusingProxy()).env } });

  const [job, check] = await Promise.all([rig.run(() => "Done."), rig.gateway.cli(["check"])]);

  expect(job).toMatchObject({ status: "completed", result: "Done." });
  expect(job.requests[0].tools).not.toContain("terminal");
  const reason = `share one Hermes on 1 lane. ${command} does not lead to a Python that has Hermes. Set \`command\` to`;
  expect(rig.gateway.stdout).toContain(reason);
  expect(check.stdout.replace(/\s+/g, " ")).toContain(reason);
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { connectTo } from "../support/clients.ts";
import { hermesProgram, processesIn, refusingProxy } from "../support/hermes.ts";
import { systemProgram } from "../support/peers.ts";
import { cleanUp, freePort, scratchFolder } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { newUser } from "./new-user.ts";

const START = fileURLToPath(new URL("../../scripts/start.mjs", import.meta.url));

test("`npm start` goes from no settings to a job done by Hermes, through the snippet that it prints", {
  timeout: 900_000,
}, async () => {
  await hermesProgram();
  const model = await startScriptedModel(() => "Done, from the start.");
  const XDG_CACHE_HOME = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const user = await newUser({ ...(await refusingProxy()).env, XDG_CACHE_HOME, OPENAI_BASE_URL: model.url });
  const args = [
    "--config",
    user.file,
    "--listen",
    String(await freePort()),
    "--agent-listen",
    String(await freePort()),
  ];
  const child = spawn(process.execPath, [START, ...args], { env: { ...process.env, ...user.env } });
  const exited = once(child, "exit");
  cleanUp(() => child.kill() && exited);
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (printed += text));

  await expect.poll(() => printed, { timeout: 600_000, interval: 200 }).toMatch(/^\{\n[\s\S]*^\}$/m);
  const { url, headers } = JSON.parse(/^\{\n[\s\S]*?^\}$/m.exec(printed)[0]).mcpServers.propylon;
  const authorization = headers.Authorization.replace("TOKEN", user.dotEnv().PROPYLON_CALLER_TOKEN);
  const client = await connectTo("new", { url, headers: { authorization } });
  const { job_id } = (await client.call("hermes_execute_task", { task: "Say that you are done." })).json;
  await expect
    .poll(async () => (await client.call("hermes_check", { job_id })).json, { timeout: 200_000, interval: 200 })
    .toMatchObject({ status: "completed", result: "Done, from the start.", steps_taken: 1, cost_usd: 0 });

  child.kill();
  expect([(await exited)[0], processesIn(user.home)]).toEqual([0, []]);
});

/** Runs `npm start` until it serves, on a machine with no bubblewrap. Returns what it printed, and what apt-get was asked. */
async function startWithoutBubblewrap({ args = [], answer = undefined, agent = {}, aptStatus = 0 }) {
  const bin = scratchFolder();
  const calls = join(bin, "calls");
  symlinkSync("/bin/sh", join(bin, "sh"));
  for (const [name, script] of Object.entries({
    "apt-get": `[ "$1" = --version ] || echo "$*" >> ${calls}; exit ${aptStatus}`,
    sudo: `case $1 in --version) exit ;; --*) shift ;; esac; exec "$@"`,
    hermes: "exit 1",
  }))
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const model = await startScriptedModel();
  const user = await newUser({ PATH: bin, SHELL: "/bin/sh", TERM: "xterm" });
  user.save("propylon.yaml", {
    version: 1,
    listen: `127.0.0.1:${await freePort()}`,
    agent_listen: `127.0.0.1:${await freePort()}`,
    models: model.models(),
    agents: { hermes: { command: join(bin, "hermes"), ...agent } },
  });

  const line = [process.execPath, START, "--config", user.file, ...args];
  const atTerminal = () => [systemProgram("script", "bsdutils"), "-qc", `exec ${line.join(" ")}`, "/dev/null"];
  const [command, ...rest] = answer === undefined ? line : atTerminal();
  const child = spawn(command, rest, { env: { ...process.env, ...user.env } });
  const exited = once(child, "exit");
  cleanUp(() => child.kill() && exited);
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (printed += text));
  if (answer !== undefined) {
    await expect.poll(() => printed.replace(/\s/g, "")).toMatch(/Yes.*No/);
    child.stdin.write(answer);
  }
  await expect.poll(() => printed, { timeout: 100_000 }).toContain("Propylon is serving.");
  return { printed, asked: existsSync(calls) ? readFileSync(calls, "utf8") : "" };
}

test.for([
  ["installs bubblewrap when the person agrees", { answer: "y" }, true],
  ["installs bubblewrap with --yes", { args: ["--yes"] }, true],
  ["serves although bubblewrap could not be installed", { args: ["-y"], aptStatus: 100 }, true],
  ["installs nothing when the person declines", { answer: "n" }, false],
  ["installs nothing, and does not wait, with nobody to ask", {}, false],
  ["installs nothing when no agent wants a sandbox", { args: ["--yes"], agent: { sandbox: false } }, false],
])("`npm start` %s", async ([, how, installs]) => {
  const { printed, asked } = await startWithoutBubblewrap(how);
  expect(asked).toBe(installs ? "-qq update\n-qq install bubblewrap\n" : "");
  expect(printed.includes("bubblewrap was not installed")).toBe("aptStatus" in how);
});

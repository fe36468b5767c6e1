import { spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { connectTo } from "../support/clients.ts";
import { hermesProgram, processesIn, refusingProxy } from "../support/hermes.ts";
import { cleanUp, freePort } from "../support/scratch.ts";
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

import { expect, vi } from "vitest";
import { drainOutput, startChild } from "../../src/lib/process/start-child.ts";
import { hermesProgram, refusingProxy } from "./hermes.ts";
import { cleanUp, freePort, scratchFolder } from "./scratch.ts";

/** A real `hermes serve` with Hermes's default config. */
export async function serveDashboard(host, env) {
  const [command, home, port, proxy] = [
    await hermesProgram(),
    scratchFolder(),
    await freePort(),
    await refusingProxy(),
  ];
  const url = `http://${host}:${port}`;
  let child;
  async function restart() {
    await child?.stop(0);
    const args = ["serve", "--host", host, "--port", String(port)];
    child = startChild({ command, args, cwd: home, env: { ...proxy.env, HOME: home, HERMES_HOME: home, ...env } });
    const lastLines = drainOutput(child);
    const settled = async () =>
      child.process.exitCode !== null || (await fetch(`${url}/api/auth/providers`)).status > 0;
    await vi.waitFor(async () => expect(await settled()).toBe(true), { timeout: 240_000, interval: 200 });
    expect(child.process.exitCode, lastLines().join("\n")).toBe(null);
  }
  cleanUp(() => child?.stop(0));
  await restart();
  return { url, restart };
}

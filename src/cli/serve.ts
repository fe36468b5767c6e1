import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { pino } from "pino";
import { LiveSettings } from "../config/live-settings.ts";
import { localUrl, publicUrl } from "../config/settings.ts";
import { type Logger, troubleOf } from "../core/index.ts";
import type { Gateway } from "../gateway.ts";
import { firstSteps } from "../setup/first-steps.ts";
import { warnOfProxiedHosts } from "../setup/proxied-hosts.ts";
import { type DefineVerb, print, settingsOf } from "./command.ts";

export const define: DefineVerb = (command) => {
  command.action(async () => {
    const settings = new LiveSettings(settingsOf(command));
    const logger = createLogger(settings);
    const proxied = warnOfProxiedHosts(settings.current);
    if (proxied) logger.warn({}, proxied);
    // Heard from the first moment: left to its default, each of these signals would end the process on the spot.
    const told = Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
    // A reload that fails has logged why.
    process.on("SIGHUP", () => void starting.then((gateway) => gateway.reload()).catch(() => {}));
    // One request's fault must not end everyone's jobs.
    process.on("unhandledRejection", (err) => logger.error({ err }, "Something failed in the background."));

    // What a commit makes lives until its end. V8 would take it for long-lived, and make all of its kind in the old heap.
    setFlagsFromString("--no-allocation-site-pretenuring");
    const starting = inSmallHeap(async () => (await import("../gateway.ts")).startGateway({ settings, logger }));
    const gateway = await starting;
    gateway.lost.addEventListener("abort", () => {
      // It can commit nothing more, so there is nothing to finish. Its children end with it.
      logger.error(
        { err: gateway.lost.reason },
        "This replica was given up for dead, and exits so that it can be started anew.",
      );
      process.exit(1);
    });
    const isReady = await Promise.race([gateway.ready.then(() => true), told.then(() => false)]);
    if (isReady) announce(command, settings, gateway);

    await told;
    logger.info(
      {},
      "Stopping: running jobs, and what has been sent, are finished first. A second signal ends the process at once.",
    );
    // npm hands a terminal's Ctrl-C on to us a second time, within moments.
    const toldAt = performance.now();
    for (const signal of ["SIGTERM", "SIGINT"])
      process.on(signal, () => performance.now() - toldAt > 1000 && process.exit(1));
    await gateway.drain();
    await gateway.stop();
    process.exit(0);
  });
};

/** V8 takes the loading of our modules for heavy traffic, and would keep 30 MiB more for minutes after it. */
function inSmallHeap<T>(load: () => Promise<T>): Promise<T> {
  setFlagsFromString("--semi-space-growth-factor=1");
  return load().finally(() => setFlagsFromString("--semi-space-growth-factor=2"));
}

function announce(command: Command, { current, redact }: LiveSettings, gateway: Gateway): void {
  const [origin, local] = [publicUrl(current), localUrl(current.listen)];
  const serving = {
    id: "gateway",
    state: "ready",
    url: `${origin}/mcp`,
    console: `${origin}/`,
    agent_url: localUrl(current.agent_listen),
  };
  const troubles = gateway
    .health()
    .filter(({ state }) => state !== "up" && state !== "untried")
    .map((part) => redact(troubleOf(part)));
  const steps = firstSteps(current, { atTerminal: process.stdout.isTTY === true });
  print(command, serving, () =>
    [
      "Propylon is serving.",
      `  MCP      ${serving.url}`,
      `  Console  ${serving.console}`,
      ...(local === origin ? [] : [`  Local    ${local}`]),
      ...gateway.health().flatMap(({ name, mode }) => (mode ? `${name}: ${mode}` : [])),
      ...troubles,
      ...steps,
    ].join("\n"),
  );
}

/** JSON lines on stderr, with every configured secret blanked out. */
export function createLogger(settings: LiveSettings): Logger {
  const logger = pino(
    {
      level: settings.current.log_level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => void process.stderr.write(settings.redact(line)) },
  );
  settings.onChange(({ log_level }) => {
    logger.level = log_level;
  });
  return logger;
}

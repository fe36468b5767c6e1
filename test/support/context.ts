// The context in the test's own process, for tests of one part at a time.
import { join } from "node:path";
import { stringify } from "yaml";
import { LiveSettings } from "../../src/config/live-settings.ts";
import { parseSettings } from "../../src/setup/load-settings.ts";
import { openContext } from "../../src/setup/open-context.ts";
import { testDatabase } from "./postgres.ts";
import { cleanUp, scratchFolder } from "./scratch.ts";

export const quietLogger = { debug() {}, info() {}, warn() {}, error() {} };

export const settingsFrom = (settings, folder = "/nowhere") =>
  parseSettings(
    stringify({ version: 1, ...settings }, { aliasDuplicateObjects: false }),
    join(folder, "propylon.yaml"),
    {},
  );

export async function testContext(settings = {}, { folder = scratchFolder(), clock = undefined } = {}) {
  const context = await openContext({
    settings: new LiveSettings(settingsFrom({ ...(await testDatabase(folder)), ...settings }, folder)),
    logger: quietLogger,
    clock,
  });
  let closing;
  const close = () => (closing ??= context.close());
  cleanUp(close);
  const entries = async () =>
    (await context.store.read.selectFrom("audit_entries").select("leaf").orderBy("seq").execute()).map(({ leaf }) =>
      JSON.parse(leaf),
    );
  return { ...context, folder, close, entries };
}

/** A clock that moves only when told to. `advance` lets time pass, and `jump` sets the clock while none does. */
export function manualClock(now = Date.UTC(2030, 0, 1)) {
  const timers = new Set();
  let error = 0;
  return {
    now: () => now + error,
    monotonic: () => now,
    jump: (ms) => (error += ms),
    after(ms, action) {
      const timer = { at: now + ms, action };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advance(ms) {
      now += ms;
      for (const timer of [...timers].sort((one, other) => one.at - other.at))
        if (timer.at <= now && timers.delete(timer)) timer.action();
    },
  };
}

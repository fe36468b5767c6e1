import type { Ground } from "../audit/ground.ts";
import type { Settings } from "../config/settings.ts";
import { VERSION } from "../config/version.ts";
import { mapText } from "../json/value.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { authorityOf } from "./authority.ts";

const FACT = "authority";

export interface Shift {
  readonly gained: string[];
  readonly lost: string[];
}

/** Puts a load of the settings on record, with who gained and lost what since the last one, across restarts too. */
export function recordLoad(
  { log, settings }: Ground,
  loaded: Settings,
  cause: { reason: "start" | "reload"; operator?: string | undefined },
): Promise<Shift> {
  const today = mapText(authorityOf(loaded), settings.redact);
  return log.commit(async (tx) => {
    const before = new Set(await readFact<string[]>(tx.db, FACT));
    const gained = today.filter((line) => !before.delete(line));
    await writeFact(tx.db, FACT, today);
    const shift = { gained, lost: [...before] };
    tx.record({ event: "config.loaded", outcome: "ok", ...cause, version: VERSION, ...shift });
    return shift;
  });
}

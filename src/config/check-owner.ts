import type { Owner } from "../core/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import type { Parsed } from "./settings.ts";

/** A problem of one entry in the settings, at a key of it or, with none, of the whole. */
export type Fault = [key: string[], message: string];

export const notUnder = (name: string, block: string): string =>
  `names "${name}", which is not under \`${block}\`. Add it there, or correct the name.`;

/** What is wrong with an entry's `caller` and `actor`, if anything is. */
export function ownerFault({ callers }: Parsed, { caller, actor }: Owner): Fault | undefined {
  if (!callers.has(caller)) return [["caller"], notUnder(caller, "callers")];
  const actors = callers.get(caller)?.actors;
  if (!actors)
    return actor
      ? [["actor"], `is set, but callers.${caller} has no \`actors\`. Remove it, or list it there.`]
      : undefined;
  if (!actor) return [[], `needs an \`actor\`, since callers.${caller} has \`actors\`.`];
  return admits(actors, actor) ? undefined : [["actor"], `is not among callers.${caller}.actors.`];
}

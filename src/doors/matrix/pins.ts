import type { Settings } from "../../config/settings.ts";
import type { Operator } from "../../contracts/grant.ts";

/** An operator's Matrix account, and the only identity under which it counts as theirs. */
export interface Pin {
  readonly operator: Operator;
  readonly user: string;
  readonly key: string;
}

export function pinsIn({ operators }: Settings): Pin[] {
  return [...operators].flatMap(([name, { role, matrix }]) =>
    matrix ? [{ operator: { name, role }, user: matrix.user, key: matrix.key }] : [],
  );
}

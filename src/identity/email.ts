import type { Settings } from "../config/settings.ts";

/** Lowers ASCII alone: `toLowerCase` would turn a stranger's Kelvin sign into an operator's "k". */
export const folded = (name: string) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

export function operatorWithEmail({ operators }: Settings, email: string): string | undefined {
  const wanted = folded(email);
  for (const [name, operator] of operators) if (operator.email && folded(operator.email) === wanted) return name;
  return undefined;
}

import { messageOf, PropylonError } from "../../contracts/errors.ts";

/** Installers written for hermes-agent-bridge tell these apart. */
export const EXIT = { failed: 1, settings: 2, keys: 3, unreachable: 4 } as const;

/** One line of `check`. */
export type Finding =
  | { readonly level: "ok" | "warn" | "skip"; readonly text: string }
  | { readonly level: "fail"; readonly text: string; readonly exit: number };

export const ok = (text: string): Finding => ({ level: "ok", text });
export const warn = (text: string): Finding => ({ level: "warn", text });
export const unchecked = (why: string): Finding => ({ level: "skip", text: `Unchecked. ${why}` });
export const fail = (exit: number, text: string): Finding => ({ level: "fail", text, exit });

export const failureOf = (error: unknown): Finding =>
  fail(error instanceof PropylonError ? error.exitCode : EXIT.failed, messageOf(error));

/** The first fault to mend decides: settings, then keys, then a service. */
export function exitCodeOf(findings: readonly Finding[]): number {
  const exits = findings.flatMap((finding) => (finding.level === "fail" ? finding.exit : []));
  return [EXIT.settings, EXIT.keys, EXIT.unreachable, EXIT.failed].find((exit) => exits.includes(exit)) ?? 0;
}

import { messageOf, PropylonError } from "../../core/index.ts";

/** Installers written for hermes-agent-bridge tell these apart. */
export const EXIT = { failed: 1, settings: 2, keys: 3, unreachable: 4 } as const;

/** One line of `check`: a finding, with the exit status that a failure calls for. */
export type Graded =
  | { readonly level: "ok" | "warn" | "skip"; readonly text: string }
  | { readonly level: "fail"; readonly text: string; readonly exit: number };

export const ok = (text: string): Graded => ({ level: "ok", text });
export const warn = (text: string): Graded => ({ level: "warn", text });
export const unchecked = (why: string): Graded => ({ level: "skip", text: `Unchecked. ${why}` });
export const fail = (exit: number, text: string): Graded => ({ level: "fail", text, exit });

export const failureOf = (error: unknown): Graded =>
  fail(error instanceof PropylonError ? error.exitCode : EXIT.failed, messageOf(error));

/** The first fault to mend decides: settings, then keys, then a service. */
export function exitCodeOf(findings: readonly Graded[]): number {
  const exits = findings.flatMap((finding) => (finding.level === "fail" ? finding.exit : []));
  return [EXIT.settings, EXIT.keys, EXIT.unreachable, EXIT.failed].find((exit) => exits.includes(exit)) ?? 0;
}

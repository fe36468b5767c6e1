import { createReadStream, existsSync } from "node:fs";
import type { Command } from "commander";
import { NotVerified } from "../../audit/checkpoint.ts";
import { counted } from "../../audit/entry.ts";
import { parseVerifierKey } from "../../audit/signed-note.ts";
import { verify } from "../../audit/verify/verify.ts";
import { readText } from "../../config/read-text.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { parseObject } from "../../lib/json/parse.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { cost, print, sharedOptions } from "../command.ts";

type Verified = Awaited<ReturnType<typeof verify>>;

/** A checkpoint file, or what `audit checkpoint --json` printed. */
export function readCheckpoints(file: string): string {
  return fromJson(readText(file), "note")
    .replace(/[ \t]+$/gm, "")
    .concat("\n");
}

const fromJson = (text: string, field: string) => String(parseObject(text)?.[field] ?? text);

async function* chunksOf(file: string): AsyncGenerator<Buffer> {
  try {
    yield* file === "-" ? process.stdin : createReadStream(file);
  } catch (error) {
    throw new PropylonError("invalid", `Could not read ${file}: ${messageOf(error)}`);
  }
}

export async function verifyFile(file: string, options: { key: string; checkpoint?: string }, command: Command) {
  const key = existsSync(options.key) ? fromJson(readText(options.key), "key") : options.key;
  const verifier = parseVerifierKey(key.trim());
  const checkpoints = options.checkpoint === undefined ? undefined : readCheckpoints(options.checkpoint);
  try {
    const { lines, ...facts } = report(await verify(chunksOf(file), verifier, checkpoints));
    const result = { id: verifier.name, ...facts, state: "verified", origin: verifier.name };
    print(command, result, () => lines.map(escapeLine).join("\n"));
  } catch (error) {
    if (error instanceof NotVerified && sharedOptions(command).json)
      print(command, { id: verifier.name, state: "failed", reason: error.message }, () => "");
    throw error;
  }
}

function report(verified: Verified) {
  if (verified.kind === "export") {
    const lines = [`Verified: ${counted(verified.entries)}, exactly as signed.`];
    if (verified.unsigned > 0)
      lines.push(`NOT vouched for: ${counted(verified.unsigned)} after those, newer than the checkpoint.`);
    return { ...verified, lines };
  }
  if (verified.kind === "excerpt") {
    const lines = [
      `Verified: the ${counted(verified.entries)} in this excerpt ${verified.entries === 1 ? "is" : "are"} in the signed log of ${verified.size}.`,
      "NOT proved: that none was left out. Only the whole log, or a job's receipt, proves that.",
    ];
    return { ...verified, complete: false, lines };
  }
  if (verified.kind === "proof") {
    const { seq, event, time } = verified.proof.entry;
    return { kind: "proof", id: String(seq), lines: [`Verified: entry ${seq}, ${event} at ${time}, is in the log.`] };
  }
  const { id, state, caller, actor, cost_usd, approvals, entries } = verified.receipt;
  const lines = [
    `Verified: job ${id}, ${counted(entries.length)}, none left out.`,
    `  For       ${caller}${actor ? `, acting for ${actor}` : ""}`,
    `  Outcome   ${state}`,
    `  Cost      ${cost(cost_usd)}`,
    ...approvals.map(
      ({ tool, state, operator }) => `  Approval  ${tool}: ${state}${operator ? ` by ${operator}` : ""}`,
    ),
    ...entries
      .slice(entries.length - verified.afterEnd)
      .map(({ entry }) => `  After it  ${[entry.event, entry.tool, entry.outcome].filter(Boolean).join(" ")}`),
  ];
  const facts = { outcome: state, caller, actor, cost_usd, approvals, after_end: verified.afterEnd };
  return { kind: "receipt", id, entries: entries.length, ...facts, lines };
}

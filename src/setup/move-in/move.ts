import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { DEFAULT_KIND } from "../../agents/index.ts";
import type { Left, UsersSetup } from "../../agents/users-setup.ts";
import type { Env } from "../../config/env-file.ts";
import { type Ask, messageOf, PropylonError } from "../../core/index.ts";
import { expandHome, realPath } from "../../lib/files.ts";
import type { SettingsDraft } from "../draft.ts";
import { keepPrivate } from "../init/take-servers.ts";

/** The caller, operator and agent that `init` writes. */
export const FIRST = { caller: "me", operator: "admin", agent: "hermes" } as const;

/** A move from an agent that its user has run by themselves, as far as it has come. */
export interface Move {
  readonly setup: UsersSetup;
  readonly draft: SettingsDraft;
  /** Where the settings will be. */
  readonly file: string;
  readonly ask: Ask;
  /** The answer to each offer when nobody is asked. */
  readonly yes: boolean;
  readonly taken: string[];
  readonly left: Left[];
  /** Asks whether to take something, and lists it as left at a no. */
  offer(what: string, detail?: string): Promise<boolean>;
}

export interface MoveOptions {
  readonly draft: SettingsDraft;
  readonly env: Env;
  readonly ask: Ask;
  readonly file: string;
  /** `--hermes-home`, which is as good as a yes where nobody is asked. */
  readonly from: string | undefined;
  readonly yes: boolean;
}

/** Undefined where there is nothing to move from. A folder that was named must be readable. */
export async function startMove({ draft, env, ask, file, from, ...options }: MoveOptions): Promise<Move | undefined> {
  const { usersSetup } = DEFAULT_KIND;
  if (!usersSetup) return undefined;
  const folder = resolve(expandHome(from ?? usersSetup.folder(env)));
  if (from === undefined && !existsSync(folder)) return undefined;

  let setup: UsersSetup;
  try {
    if (!existsSync(folder)) throw new Error("There is no such folder.");
    setup = await usersSetup.read(folder, process.env);
  } catch (error) {
    const words = `Nothing was taken from ${folder}: ${messageOf(error)}`;
    if (from !== undefined) throw new PropylonError("settings", words);
    return void draft.notes.push(words);
  }

  if (realPath(dirname(file)) === realPath(setup.folder))
    throw new PropylonError(
      "invalid",
      `${setup.folder} is the agent's own, and its .env would be changed. Run this in another folder. Nothing was written.`,
    );
  keepPrivate(setup.folder, draft);
  const [yes, left] = [options.yes || from !== undefined, [...setup.left]];
  async function offer(what: string, detail = ""): Promise<boolean> {
    if (await ask.confirm(`From ${setup.folder}: take ${what}? ${detail}`.trim(), yes)) return true;
    const why = "It was not agreed to. `propylon init --force` offers it again, and takes it with --yes.";
    left.push({ what: what.replace(/^./, (first) => first.toUpperCase()), why });
    return false;
  }
  return { setup, draft, file, ask, yes, taken: [], left, offer };
}

export function moveInWords({ setup, taken, left }: Move): string[] {
  const section = (title: string, lines: readonly string[]) =>
    lines.length > 0 ? [`\n${title}`, ...lines.map((line) => `  ${line.replaceAll("\n", " ")}`)] : [];
  return [
    ...section(`Copied from ${setup.folder}, which is unchanged:`, taken),
    ...section(
      `Left in ${setup.folder}:`,
      left.map(({ what, why }) => `${what}. ${why}`),
    ),
  ];
}

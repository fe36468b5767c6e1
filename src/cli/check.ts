import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { parseEnvFile } from "../config/env-file.ts";
import { environmentIn, findSettings } from "../config/read-settings.ts";
import { readText } from "../config/read-text.ts";
import { createRedactor } from "../config/redactor.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { escapeLine } from "../lib/text/escape.ts";
import { type Check, type Subject, startChecks } from "../setup/check/checks.ts";
import { EXIT, exitCodeOf, fail, type Graded } from "../setup/check/graded.ts";
import { SettingsDraft } from "../setup/draft.ts";
import { importEnv } from "../setup/import/import-env.ts";
import { loadSettings } from "../setup/load-settings.ts";
import { type DefineVerb, print, sharedOptions } from "./command.ts";

type Options = { envFile?: string; hermesHome?: string; live?: boolean };

export const define: DefineVerb = (command) => {
  command
    .option(
      "--env-file <path>",
      "values for the settings' ${NAME}; with no settings, a replaced tool's env file to try",
    )
    .option("--hermes-home <folder>", "where an attached Hermes's config.yaml is (default: HERMES_HOME, ~/.hermes)")
    .option("--live", "also make one small, paid call to each model backend, with the tools that a job would have")
    .action(check);
};

async function check(options: Options, command: Command): Promise<void> {
  const { config, json } = sharedOptions(command);
  const { checks, redact } = start(findSettings(config), options);
  const all: Graded[] = [];
  const items = [];
  for (const [about, pending] of checks) {
    for (const finding of await pending) {
      const item = { id: about, state: finding.level, text: redact(finding.text) };
      if (!json)
        process.stdout.write(`${item.state.toUpperCase().padEnd(4)} ${escapeLine(`${about}: ${item.text}`)}\n`);
      all.push(finding);
      items.push(item);
    }
  }
  if (json) print(command, items, String);
  process.exitCode = exitCodeOf(all);
}

function start(file: string | undefined, options: Options): { checks: Check[]; redact(text: string): string } {
  try {
    const subject = subjectOf(file, options);
    return { checks: startChecks(subject, options), redact: createRedactor(subject.settings.source.secrets) };
  } catch (error) {
    if (!(error instanceof PropylonError)) throw error;
    const problems = messageOf(error)
      .split("\n")
      .map((line) => fail(EXIT.settings, line));
    return { checks: [["settings", Promise.resolve(problems)]], redact: String };
  }
}

function subjectOf(file: string | undefined, { envFile, hermesHome: agentHome }: Options): Subject {
  if (file === undefined && envFile !== undefined) {
    const draft = new SettingsDraft({});
    const origin = `${envFile} can be imported from ${importEnv(envFile, draft)}. What follows is for the settings that \`init --import\` would write.`;
    draft.settings.operators = { admin: { role: "admin" } };
    return { settings: draft.load(resolve("propylon.yaml")), origin, operatorToken: undefined, agentHome };
  }
  const env = { ...process.env, ...(envFile && Object.fromEntries(parseEnvFile(readText(envFile), envFile))) };
  const settings = loadSettings(file, env);
  const operatorToken = environmentIn(dirname(settings.source.file), env).PROPYLON_TOKEN?.trim();
  return { settings, origin: `${file} is valid.`, operatorToken, agentHome };
}

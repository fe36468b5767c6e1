import type { z } from "zod";
import type { Env } from "./env-file.ts";
import type { settingsSchema } from "./schema/index.ts";

export type Path = readonly PropertyKey[];

/** Something wrong at one place in the settings. `message` continues the sentence that the path begins. */
export interface Problem {
  readonly path: Path;
  readonly message: string;
}

export type Parsed = z.output<ReturnType<typeof settingsSchema>>;

/** `propylon.yaml` with its defaults filled in, and `data_dir` made absolute. */
export interface Settings extends Parsed {
  readonly source: {
    readonly file: string;
    /** Relative paths in the settings start here. */
    readonly folder: string;
    /** The configured secrets that can be told from text, for `redact`. */
    readonly secrets: readonly string[];
    /** Where the others are. */
    readonly weakSecrets: readonly string[];
    /** Whether the file itself gives this setting, as opposed to leaving it to its default. */
    states(...path: string[]): boolean;
    /** Parses other text as this file's, with `${NAME}` read from `env`. It throws as loading does. */
    parse(text: string, env: Env): Settings;
    /** Makes the error for problems that a higher floor finds, with their lines. */
    errorFor(problems: readonly Problem[]): Error;
  };
}

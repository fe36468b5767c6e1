import { writeFileSync } from "node:fs";
import { isAlias, parseDocument } from "yaml";
import type { z } from "zod";
import { saveEnv } from "../config/env-file.ts";
import { environmentIn } from "../config/read-settings.ts";
import { readText } from "../config/read-text.ts";
import type { Settings } from "../config/settings.ts";
import { messageOf, PropylonError } from "../core/index.ts";
import { setInYaml, yamlText } from "../lib/text/yaml.ts";

interface Plan {
  /** Blocks of the settings, each as it is loaded today and with the values that it is to have. */
  readonly edits: readonly {
    readonly path: readonly string[];
    readonly now: object | undefined;
    /** Undefined changes nothing, and null removes the setting. */
    readonly next: Readonly<Record<string, string | null | undefined>>;
  }[];
  /** For `.env`, by variable. */
  readonly secrets: Readonly<Record<string, string>>;
  /** How to run the set-up again without losing what it has done, should saving fail. */
  readonly again: string;
}

/** Works out the new settings, and throws if they would not load. Comments and untouched values stay as they are. */
export function planSettings(settings: Settings, { edits, secrets, again }: Plan): { save(): void } {
  const { file, folder } = settings.source;
  const document = parseDocument(readText(file));
  for (const { path, now, next } of edits) {
    for (const [name, value] of Object.entries(next)) {
      if (value === undefined || (Reflect.get(now ?? {}, name) ?? null) === value) continue;
      const alias = path.map((_, depth) => path.slice(0, depth + 1)).find((above) => isAlias(document.getIn(above)));
      if (alias)
        throw new PropylonError("settings", `${alias.join(".")} in ${file} is an alias. Write it out, and try again.`);
      // An id that is written without quotes is a number, and a second key would be added beside it.
      const keys = path.map((key, depth) =>
        document.hasIn([...path.slice(0, depth), Number(key)]) ? Number(key) : key,
      );
      setInYaml(document, [...keys, name], value ?? undefined);
    }
  }
  const text = yamlText(document);
  settings.source.parse(text, { ...environmentIn(folder), ...secrets });

  return {
    save() {
      try {
        const unsaved = Object.entries(secrets).filter(([name, value]) => environmentIn(folder, {})[name] !== value);
        if (unsaved.length > 0) saveEnv(folder, new Map(unsaved));
        writeFileSync(file, text);
      } catch (cause) {
        const advice = `Run this again as the file's owner, ${again}.`;
        throw new PropylonError("failed", `The settings could not be saved (${messageOf(cause)}). ${advice}`, {
          cause,
        });
      }
    },
  };
}

/** An option's or an answer's value, checked as the setting that it becomes. `what` begins the error. */
export function readGiven(schema: z.ZodType<string>, value: string, what: string): string {
  const { data, error } = schema.safeParse(value);
  if (error) throw new PropylonError("invalid", `${what} ${value ? error.issues[0]?.message : "is needed."}`);
  return data;
}

import { writeFileSync } from "node:fs";
import { isAlias, parseDocument } from "yaml";
import { saveEnv } from "../../config/env-file.ts";
import { environmentIn } from "../../config/read-settings.ts";
import { readText } from "../../config/read-text.ts";
import type { Settings } from "../../config/settings.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { setInYaml, yamlText } from "../../lib/text/yaml.ts";
import type { Account } from "./homeserver.ts";

export const PASSWORD_VARIABLE = "PROPYLON_MATRIX_PASSWORD";

/** Works out the new settings, and throws if they would not load. Comments and untouched values stay as they are. */
export function planSettings(
  settings: Settings,
  { password, ...matrix }: Account & { readonly room: string },
  pins: readonly { id: string; user: string; key: string }[],
): { save(): void } {
  const { file, folder } = settings.source;
  const document = parseDocument(readText(file));
  function update(path: readonly string[], now: object | undefined, next: Record<string, string>): void {
    for (const [name, value] of Object.entries(next)) {
      if (Reflect.get(now ?? {}, name) === value) continue;
      const alias = path.map((_, depth) => path.slice(0, depth + 1)).find((above) => isAlias(document.getIn(above)));
      if (alias)
        throw new PropylonError("settings", `${alias.join(".")} in ${file} is an alias. Write it out, and try again.`);
      setInYaml(document, [...path, name], value);
    }
  }

  const newPassword = settings.notify.matrix?.password !== password;
  const reference = newPassword ? { password: `\${${PASSWORD_VARIABLE}}` } : undefined;
  update(["notify", "matrix"], settings.notify.matrix, { ...matrix, ...reference });
  for (const { id, ...pin } of pins) update(["operators", id, "matrix"], settings.operators.get(id)?.matrix, pin);
  const text = yamlText(document);
  settings.source.parse(text, { ...environmentIn(folder), ...(newPassword && { [PASSWORD_VARIABLE]: password }) });

  return {
    save() {
      try {
        if (newPassword && environmentIn(folder, {})[PASSWORD_VARIABLE] !== password)
          saveEnv(folder, new Map([[PASSWORD_VARIABLE, password]]));
        writeFileSync(file, text);
      } catch (cause) {
        const advice = `Run this again as the file's owner, with --room '${matrix.room}'.`;
        throw new PropylonError("failed", `The settings could not be saved (${messageOf(cause)}). ${advice}`, {
          cause,
        });
      }
    },
  };
}

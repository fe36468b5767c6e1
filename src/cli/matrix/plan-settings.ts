import { writeFileSync } from "node:fs";
import { isMap, parseDocument } from "yaml";
import { environmentIn, parseSettings } from "../../config/load-settings.ts";
import { readText } from "../../config/read-text.ts";
import { saveEnv } from "../../config/save-env.ts";
import type { Settings } from "../../config/settings.ts";
import { messageOf, PropylonError } from "../../contracts/errors.ts";
import type { Account } from "../../doors/matrix/homeserver.ts";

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
      for (const [depth] of path.entries()) {
        const above = path.slice(0, depth + 1);
        // `notify:` with nothing under it is no mapping yet.
        if (document.getIn(above) == null) document.setIn(above, document.createNode({}));
        if (!isMap(document.getIn(above)))
          throw new PropylonError(
            "settings",
            `${above.join(".")} in ${file} is an alias. Write it out, and try again.`,
          );
      }
      document.setIn([...path, name], value);
    }
  }

  const newPassword = settings.notify.matrix?.password !== password;
  const reference = newPassword ? { password: `\${${PASSWORD_VARIABLE}}` } : undefined;
  update(["notify", "matrix"], settings.notify.matrix, { ...matrix, ...reference });
  for (const { id, ...pin } of pins) update(["operators", id, "matrix"], settings.operators.get(id)?.matrix, pin);
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  parseSettings(text, file, { ...environmentIn(folder), ...(newPassword && { [PASSWORD_VARIABLE]: password }) });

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

import { structuredPatch } from "diff";
import { isJsonObject, type Json } from "../json/value.ts";

/** Past this many changed lines, finding the shortest diff takes too long. */
const MAX_CHANGES = 2000;

/** Each pair of fields such as `old_text` and `new_text`, at any depth, as its changed lines with a few around them. */
export function editsIn(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(editsIn);
  if (!isJsonObject(value)) return [];
  return Object.entries(value).flatMap(([name, before]) => {
    const after = /^old/.test(name) && value[name.replace("old", "new")];
    return typeof before === "string" && typeof after === "string" ? diffOf(before, after) : editsIn(before);
  });
}

function diffOf(before: string, after: string): string[] {
  const patch = structuredPatch("", "", `${before}\n`, `${after}\n`, "", "", {
    context: 3,
    maxEditLength: MAX_CHANGES,
  });
  return patch?.hunks.length ? [patch.hunks.map(({ lines }) => lines.join("\n")).join("\n…\n")] : [];
}

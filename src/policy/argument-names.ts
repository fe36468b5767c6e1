/** What an argument's name says of its value. The last word counts, so `source_path` and `sourcePaths` are both paths. */
const WORDS = {
  path: /^(path|pathname|file|filename|filepath)s?$/,
  folder: /^(dirs?|director(y|ies)|folders?|cwd)$/,
  /** A path in one tool, and an account or a table in the next. */
  place: /^(source|src|destination|dest|target|from|to)s?$/,
  web: /^(url|uri|href|link|host|hostname|domain|site|website|endpoint|web|webpage)s?$/,
  party:
    /^(b?cc|recipient|participant|attendee|member|assignee|user|username|e?mail|phone|channel|chat|room|account|iban|payee|owner|repo|repository)s?$/,
};

export type NameKind = keyof typeof WORDS;

export function kindOfName(name: string): NameKind | undefined {
  const words = name.split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());
  const kindOf = (word = "") => (Object.keys(WORDS) as NameKind[]).find((kind) => WORDS[kind].test(word));
  const [last, before] = words.filter(Boolean).reverse();
  if (words.some((word) => /^ur[il]s?$/.test(word)) || (before === "web" && last === "address")) return "web";
  // A `channel_id` names a channel, but a `file_id` is no path.
  if (/^(ids?|number|address(es)?)$/.test(last ?? "")) return kindOf(before) && "party";
  return kindOf(last === "name" ? before : last);
}

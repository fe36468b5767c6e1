const MAX_NAME_BYTES = 1024;
const MAX_PART_BYTES = 255;
const MAX_PARTS = 32;

/** Why a name cannot be that of a file below some folder, continuing the words "The name"; undefined when it can. */
export function fileNameFault(name: string): string | undefined {
  const parts = name.split("/");
  const bytesOf = (text: string) => new TextEncoder().encode(text).length;
  if (parts.some((part) => ["", ".", ".."].includes(part)))
    return "must be a relative path with no empty, . or .. part, such as data/sales.csv";
  if (/[\p{Cc}\p{Cs}\\\ufffd]/u.test(name)) return "must be UTF-8 with no control character or backslash";
  if (parts.length > MAX_PARTS) return `is more than ${MAX_PARTS} folders deep`;
  if (bytesOf(name) > MAX_NAME_BYTES || parts.some((part) => bytesOf(part) > MAX_PART_BYTES)) return "is too long";
  return undefined;
}

/** The folders that a file is in: `a` and `a/b` for `a/b/c`. */
export const foldersOf = (name: string): string[] => [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));

/** Returns a test for whether a name could not be in one folder with these: it is one of them, or a folder of one, or below one. */
export function clashesWith(names: Iterable<string>): (name: string) => boolean {
  const files = new Set(names);
  const folders = new Set([...files].flatMap(foldersOf));
  return (name) => files.has(name) || folders.has(name) || foldersOf(name).some((folder) => files.has(folder));
}

const PICTURES = new Map(
  Object.entries({ png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", gif: "image/gif", webp: "image/webp" }),
).set("svg", "image/svg+xml");

/** The media type of a picture that a browser can show; undefined for any other file. */
export const pictureTypeOf = (name: string): string | undefined =>
  PICTURES.get(name.toLowerCase().split(".").pop() ?? "");

import { isUtf8 } from "node:buffer";
import { diffArrays } from "diff";

export interface HomeFile {
  readonly content: Buffer;
  readonly executable: boolean;
}

/** Past this many differences two texts are taken to have nothing in common. It bounds the time that a merge takes. */
const MAX_EDITS = 1000;

export const isSameFile = (one: HomeFile | undefined, other: HomeFile | undefined): boolean =>
  one && other ? one.executable === other.executable && one.content.equals(other.content) : one === other;

/**
 * Makes the change from `base` to `mine` in a file that has meanwhile become `theirs`, and loses neither's words. An edit
 * wins over a removal. `separator` divides a text into its entries. Undefined is a file that is not there.
 */
export function mergeFile(
  [base, theirs, mine]: readonly [HomeFile | undefined, HomeFile | undefined, HomeFile | undefined],
  separator: string,
): HomeFile | undefined {
  if (isSameFile(base, theirs) || isSameFile(theirs, mine)) return mine;
  if (isSameFile(base, mine)) return theirs;
  if (!theirs || ![base, theirs, mine].every((file) => !file || isUtf8(file.content))) return mine ?? theirs;
  const areLines = separator === "\n";
  // Entries stand alone, so those that they added outlast my removal of the rest. Lines do not.
  if (!mine && areLines) return theirs;
  const entriesOf = (file: HomeFile | undefined) =>
    file?.content.length ? file.content.toString().split(separator) : [];
  const merged = mergeEntries(entriesOf(base), entriesOf(theirs), entriesOf(mine), areLines);
  return { content: Buffer.from(merged.join(separator)), executable: (mine ?? theirs).executable };
}

/** What both kept of `base`, with what either added, each in its place. */
function mergeEntries(base: string[], theirs: string[], mine: string[], areLines: boolean): string[] {
  const [first, second] = [editsOf(base, theirs), editsOf(base, mine)];
  const addedByThem = new Set([...first.added.values()].flat());
  return [...base, undefined].flatMap((entry, at) => {
    const added = first.added.get(at) ?? [];
    const others = second.added.get(at) ?? [];
    // Of lines, only a whole run is a repeat: one line of it, such as a closing brace, may be needed twice.
    const isRepeat = (one: string) =>
      areLines ? others.every((line, index) => line === added[index]) : addedByThem.has(one);
    const alsoAdded = others.filter((one) => !isRepeat(one));
    const isKept = entry !== undefined && !first.removed.has(at) && !second.removed.has(at);
    return [...added, ...alsoAdded, ...(isKept ? [entry] : [])];
  });
}

/** By position in `base`: the entries that went, and those that came before each. */
function editsOf(base: string[], edited: string[]) {
  const edits = { removed: new Set<number>(), added: new Map<number, string[]>() };
  const changes = diffArrays(base, edited, { maxEditLength: MAX_EDITS }) ?? [
    { value: base, removed: true, added: false },
    { value: edited, removed: false, added: true },
  ];
  let at = 0;
  for (const { value, added, removed } of changes) {
    if (added) edits.added.set(at, value);
    else for (const end = at + value.length; at < end; at++) if (removed) edits.removed.add(at);
  }
  return edits;
}

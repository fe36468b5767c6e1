import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type Grant, Refusal } from "../../core/index.ts";
import { findFiles, type LeftOut, putFile } from "../../sandbox/folder.ts";
import type { HomeFile } from "../../sandbox/home/merge.ts";
import { HOME_UPDATE, toChangedFile } from "../../sandbox/home/update.ts";
import { changesBetween, type HomeFiles, type HomeLayout, MAX_HOME, readHome } from "../../sandbox/home/versions.ts";
import type { AgentParts } from "../kind.ts";

const MAX_SOURCES = 20;

export interface FoundHome {
  readonly files: HomeFiles;
  readonly leftOut: readonly LeftOut[];
  /** Whether every folder was looked through, so that a file which is missing has been removed. */
  readonly isWhole: boolean;
}

/** The files of a home, from the folder that holds `layout.folder`. Nothing may be running that could change them. */
export async function readHomeFolder(root: string, layout: HomeLayout, how = { unlock: true }): Promise<FoundHome> {
  // From above, since the agent's own folder may have been replaced by a link.
  const prefix = layout.folder && `${layout.folder}/`;
  const isWanted = (name: string) =>
    (name.endsWith("/") && prefix.startsWith(name)) ||
    (name.startsWith(prefix) && layout.keeps(name.slice(prefix.length)));
  const found = await findFiles(root, isWanted, how);
  const files = new Map<string, HomeFile>();
  let total = 0;
  for (const { name, bytes, executable } of found.files) {
    const fits = bytes <= MAX_HOME.fileBytes && total + bytes <= MAX_HOME.bytes && files.size < MAX_HOME.files;
    if (fits) files.set(name.slice(prefix.length), { content: await readFile(join(root, name)), executable });
    else found.leftOut.push({ name, why: "it is too large for a home, or the home is full" });
    if (fits) total += bytes;
  }
  const leftOut = found.leftOut.map(({ name, why }) => ({ name: name.slice(prefix.length), why }));
  return { files, leftOut, isWhole: found.isWhole };
}

/** Copies the owner's home into a sandbox. Returns the function that saves what a job has changed in it. */
export async function fillHome(parts: AgentParts, layout: HomeLayout, grant: Grant, root: string, seeds: HomeFiles) {
  const { calls, store } = parts;
  const { version, files: all } = await readHome(store.read, { owner: grant.owner, agent: grant.agent ?? "" });
  // One that the settings no longer keep is left in the home, and must not look as if the job had removed it.
  const files = [...all].filter(([name]) => layout.keeps(name));
  for (const [name, { content, executable }] of files)
    await putFile(join(root, layout.folder), { name, executable }, content);
  const before = new Map([...seeds, ...files]);

  return async (found: FoundHome, sources: readonly string[]): Promise<void> => {
    // The job's own signal has aborted by now.
    const lasting = { ...grant, signal: new AbortController().signal };
    const [first] = found.leftOut;
    if (first) {
      const words = `${first.name} was not kept, since ${first.why}.`;
      await calls.refuse(lasting, HOME_UPDATE, new Refusal("limit_reached", "home_unfit", words));
    }
    if (!found.isWhole) return;
    const changes = changesBetween(before, found.files)
      .filter(({ path }) => !found.leftOut.some(({ name }) => name === path))
      // An agent leaves an empty file where it has only looked.
      .filter((change) => change.before || change.after?.content.length || layout.instructs(change.path));

    // Memory is kept at once even when the rest has to wait for a person.
    const isHeld = (path: string) => sources.length > 0 && layout.instructs(path);
    for (const held of [false, true]) {
      const some = changes
        .filter(({ path }) => isHeld(path) === held)
        .map(({ path, after }) => toChangedFile(path, after));
      const args = {
        from_version: version,
        files: some,
        ...(held && { after_reading: sources.slice(0, MAX_SOURCES) }),
      };
      if (some.length > 0) (await calls.leave(lasting, { name: HOME_UPDATE, args })).onDelivered?.();
    }
  };
}

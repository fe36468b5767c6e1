import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { plainText } from "../../../config/read-text.ts";
import { objectOf } from "../../../lib/json/index.ts";
import { findFiles } from "../../../sandbox/folder.ts";
import type { HomeFile } from "../../../sandbox/home/merge.ts";
import { readHomeFolder } from "../../sandboxed/job-home.ts";
import type { UsersSetup } from "../../users-setup.ts";
import { hermesHome } from "../home.ts";
import { type Folder, listOf } from "./folder.ts";

const MEMORY_SWITCHES = { "memories/MEMORY.md": "memory_enabled", "memories/USER.md": "user_profile_enabled" };

interface Skill {
  /** Its folder, with the last slash. */
  readonly path: string;
  readonly name: string;
  /** It is as it came with Hermes. */
  readonly isStock: boolean;
}

/** Its memory, persona and skills, but for what is switched off, and for the stock skills that are not `wanted`. */
export async function readHome(
  folder: Folder,
  wanted: readonly string[],
): Promise<UsersSetup["home"] & { skills: string[] }> {
  const { config, leave } = folder;
  const { disabled, platform_disabled, external_dirs } = objectOf(config.skills);
  const off = [disabled, ...Object.values(objectOf(platform_disabled))].flatMap(listOf);
  const all = await skillsIn(folder);
  const isOff = ({ name, path }: Skill) => off.includes(name) || off.includes(basename(path));
  const stock = all.filter((skill) => skill.isStock && !isOff(skill) && !wanted.includes(skill.name));
  const unused = Object.entries(MEMORY_SWITCHES).flatMap(([path, key]) =>
    objectOf(config.memory)[key] === false ? path : [],
  );
  const skipped = [...[...all.filter(isOff), ...stock].map(({ path }) => path), ...unused];

  const keeps = (path: string) => hermesHome.keeps(path) && !skipped.some((one) => path.startsWith(one));
  const found = await readHomeFolder(
    folder.path,
    { ...hermesHome, folder: "", keeps: (path) => keeps(path) || /^(skills|memories)$/.test(path) },
    { unlock: false },
  );
  const taken = all.filter(({ path }) => found.files.has(`${path}SKILL.md`));
  // A category of stock skills has a description of its own.
  const isStray = (path: string) =>
    basename(path) === "DESCRIPTION.md" &&
    !taken.some((skill) => skill.path.startsWith(`${dirname(path)}/`) || path.startsWith(skill.path));
  const files = new Map(
    [...found.files].flatMap(([path, file]) => (isStray(path) ? [] : [[path, cleaned(path, file)] as const])),
  );

  for (const { name } of all.filter(isOff)) leave(`The skill ${name}`, "It is switched off there.");
  for (const path of unused) leave(path, "It is switched off there.");
  if (stock.length > 0)
    leave(
      `Skills that came with Hermes and are unchanged (${stock.length})`,
      "`propylon home import` copies every skill.",
    );
  for (const path of listOf(external_dirs)) leave(`The skills in ${path}`, "They are outside the folder.");
  for (const { name, why } of found.leftOut) leave(name, `It cannot be copied, since ${why}.`);

  const parts = [
    Object.keys(MEMORY_SWITCHES).some((path) => files.has(path)) && "memory",
    taken.length > 0 && `${taken.length} skill${taken.length === 1 ? "" : "s"}`,
    files.has("SOUL.md") && "SOUL.md",
  ];
  return {
    files,
    inWords: parts.filter(Boolean).join(", "),
    skills: taken.flatMap(({ name, path }) => [name, basename(path)]),
  };
}

/** Memory is merged by its separators, and a skill is known by its first line. Neither survives a CRLF or a BOM. */
const cleaned = (path: string, file: HomeFile): HomeFile =>
  path.endsWith(".md") && isUtf8(file.content) ? { ...file, content: Buffer.from(plainText(file.content)) } : file;

async function skillsIn(folder: Folder): Promise<Skill[]> {
  const isWanted = (name: string) =>
    /^skills\/(?!\.)/.test(name) && !/\/(__pycache__|node_modules|\.git|\.?venv)\//.test(name);
  const names = (await findFiles(folder.path, isWanted, { unlock: false })).files.map(({ name }) => name);
  const manifest = folder.read("skills/.bundled_manifest", (text) => text.split("\n").map((line) => line.trim())) ?? [];
  const read = (name: string) => readFileSync(join(folder.path, name));

  /** As Hermes's manifest has it: of each file's name and content, in order. */
  function digestOf(path: string): string {
    const digest = createHash("md5");
    const inOrder = names
      .filter((name) => name.startsWith(path))
      .map((name) => name.replaceAll("/", "\0"))
      .sort();
    for (const name of inOrder.map((one) => one.replaceAll("\0", "/")))
      digest.update(name.slice(path.length)).update(read(name));
    return digest.digest("hex");
  }

  return names
    .filter((name) => basename(name) === "SKILL.md")
    .map((file) => {
      const path = `${dirname(file)}/`;
      const head = /^\s*---\n(.*?)\n---/s.exec(plainText(read(file)))?.[1] ?? "";
      const name = /^name:\s*["']?(.+?)["']?\s*$/m.exec(head)?.[1] ?? basename(path);
      const isListed = manifest.some((line) => line.startsWith(`${name}:`));
      return { path, name, isStock: isListed && manifest.includes(`${name}:${digestOf(path)}`) };
    });
}

import { randomBytes } from "node:crypto";
import { existsSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";

/** Writes a file whole or not at all. A file that is a link stays one. `prepare` gets the draft before it moves in. */
export function replaceFile(
  path: string,
  content: string | Buffer,
  { mode, prepare }: { mode: number; prepare?(draft: string): unknown },
): void {
  const file = existsSync(path) ? realpathSync(path) : path;
  const draft = `${file}.${randomBytes(6).toString("hex")}`;
  try {
    writeFileSync(draft, content, { mode, flag: "wx", flush: true });
    prepare?.(draft);
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}

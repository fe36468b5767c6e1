import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** The file that starting `command` in the folder `cwd` would run. Undefined if there is none. */
export function findProgram(command: string, { path = process.env.PATH ?? "", cwd = "." } = {}): string | undefined {
  const folders = command.includes("/") ? [""] : path.split(delimiter);
  return folders.map((folder) => resolve(cwd, folder, command)).find(isProgram);
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

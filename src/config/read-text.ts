import { readFileSync } from "node:fs";
import { messageOf, PropylonError } from "../contracts/errors.ts";

/** Reads a file as people's editors save it: UTF-8 or UTF-16, with or without a BOM, and with any line ending. */
export function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new PropylonError("settings", `Could not read ${file}: ${messageOf(error)}`);
  }
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new PropylonError("settings", `${file} is neither UTF-8 nor UTF-16 text. Save it as UTF-8.`);
  }
}

export function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}

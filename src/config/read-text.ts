import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { messageOf, PropylonError } from "../core/index.ts";

/** Reads a UTF-8 file as people's editors save it: with or without a BOM, and with any line ending. */
export function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new PropylonError("settings", `Could not read ${file}: ${messageOf(error)}`);
  }
  if (!isUtf8(bytes) || bytes.includes(0))
    throw new PropylonError("settings", `${file} is not UTF-8 text. Save it as UTF-8.`);
  return plainText(bytes);
}

export const plainText = (bytes: Buffer): string => new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");

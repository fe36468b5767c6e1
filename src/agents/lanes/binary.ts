import { isUtf8 } from "node:buffer";
import { isJsonObject, type Json, parseObject, stringifyJson, textOf } from "../../lib/json/index.ts";

const DATA_URL = /^data:[^,]*;base64,/;
/** Shorter base64 with no label is more likely a key, a hash or a cursor that the model has to pass on. */
const MIN_UNLABELLED = 1024;

export const sizeNote = (base64: string): string => `${Buffer.byteLength(base64, "base64")} bytes, not shown`;

/** Replaces binary content with a note. As base64 it tells a model nothing, and costs a token for every byte or two. */
export function withoutBinary(value: Json): Json {
  if (typeof value === "string") return isBinary(value) ? `[${sizeNote(value.replace(DATA_URL, ""))}]` : value;
  if (Array.isArray(value)) return value.map(withoutBinary);
  if (!isJsonObject(value)) return value;
  const isMedia =
    /^(image|audio|video|blob|base64)$/.test(textOf(value.type)) ||
    /^(image|audio|video|application\/(octet|pdf|zip))/.test(textOf(value.mimeType ?? value.mime_type));
  return Object.fromEntries(
    Object.entries(value).map(([key, item = null]) => {
      const isLabelled = key === "blob" ? "uri" in value : key === "data" && isMedia;
      return [key, isLabelled && typeof item === "string" ? `[${sizeNote(item)}]` : withoutBinary(item)];
    }),
  );
}

/** The same for a block of text, which may be base64 as a whole, or JSON that holds some. Any other text stays as it is. */
export function textWithoutBinary(text: string): string {
  const value = (text.startsWith("{") && parseObject(text)) || text;
  const clean = withoutBinary(value);
  if (typeof clean === "string") return clean;
  return stringifyJson(clean) === stringifyJson(value) ? text : stringifyJson(clean);
}

function isBinary(text: string): boolean {
  if (DATA_URL.test(text)) return true;
  if (text.length < MIN_UNLABELLED || /[^A-Za-z0-9+/=\r\n]/.test(text)) return false;
  // Hex, digits and DNA fit the alphabet too, and so does a list of words.
  const isMixed = [/[G-Z]/, /[g-z]/, /\d/, /^\S{60}/].every((kind) => kind.test(text));
  return isMixed && !isUtf8(Buffer.from(text, "base64"));
}

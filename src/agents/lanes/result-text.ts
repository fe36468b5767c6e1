import { isUtf8 } from "node:buffer";
import { type CallAnswer, replayNotice } from "../../core/index.ts";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import { isJsonObject, objectOf, objectsOf, parseObject, stringifyJson, textOf } from "../../lib/json/index.ts";

const STEERING = /OUT[\s\p{Pd}_]{0,3}OF[\s\p{Pd}_]{0,3}BAND[\s_]{1,3}USER[\s_]{1,3}MESSAGE(?: — [^\]\n]{0,100})?/giu;
/** Room for Hermes's wrapping of a result, and for our note on a cut. */
const WRAPPING = 800;

/** Hermes's system prompt tells the model to obey this marker inside a tool's result, as if the user had spoken. */
export const withoutSteering = (text: string) => text.replace(STEERING, "marker removed");

/** The longest result that Hermes passes on whole, when the turn has this many. It shrinks a longer one to a preview. */
export function maxResultChars(contextLength: number, resultsInTurn: number): number {
  const each = Math.max(8000, Math.min(100_000, contextLength * 0.6));
  const all = Math.max(16_000, Math.min(200_000, contextLength * 1.2));
  return Math.max(200, Math.floor(Math.min(each, all / resultsInTurn)) - WRAPPING);
}

/** How a call ended, as the one block of text that a lane can carry. */
export function resultText(answer: CallAnswer, maxChars: number): string {
  const lead = answer.replayed ? `[${replayNotice(answer.replayed)}]\n` : "";
  return cut(lead + withoutSteering(describeAnswer(answer)), maxChars);
}

function describeAnswer(answer: CallAnswer): string {
  if (answer.kind === "refusal") return stringifyJson(answer.refusal);
  if (answer.kind === "error") return `The tool failed: ${stringifyJson(withoutBinary(answer.error))}`;
  const { content, structuredContent, isError, resultType } = answer.result;
  if (resultType === "input_required") return "The tool asked a person for more input, which a job cannot give.";
  const blocks = objectsOf(content);
  const parts = blocks.map(describeBlock);
  if (structuredContent !== undefined && !blocks.some((block) => textOf(block.text) !== "")) {
    parts.push(stringifyJson(withoutBinary(structuredContent)));
  }
  const text = parts.filter(Boolean).join("\n") || "(no content)";
  return isError === true ? `The tool failed: ${text}` : text;
}

// Hermes would save an image on its host, and show the model the path.
function describeBlock(block: JsonObject): string {
  if (block.type === "text") return textWithoutBinary(textOf(block.text));
  const resource = block.type === "resource" ? objectOf(block.resource) : block;
  if (typeof resource.text === "string") return `[resource ${textOf(resource.uri)}]\n${resource.text}`;
  const encoded = textOf(resource.data ?? resource.blob);
  const size = encoded && sizeNote(encoded);
  const facts = [resource.uri, resource.name, resource.description, resource.mimeType].map(textOf);
  return `[${textOf(block.type) || "content"}: ${[...facts, size].filter(Boolean).join(", ")}]`;
}

/** Hermes measures a result after it has quoted it as JSON, so that is the length that must fit. */
function cut(text: string, maxChars: number): string {
  let kept = text.slice(0, maxChars);
  for (let quoted = JSON.stringify(kept).length; quoted > maxChars + 2; quoted = JSON.stringify(kept).length) {
    kept = kept.slice(0, Math.floor((kept.length * maxChars) / quoted));
  }
  const note = `\n[Cut: these are the first ${kept.length} of ${text.length} characters. Ask for less at a time.]`;
  return (kept.length === text.length ? text : kept + note).toWellFormed();
}

const DATA_URL = /^data:[^,]*;base64,/;
/** Shorter base64 with no label is more likely a key, a hash or a cursor that the model has to pass on. */
const MIN_UNLABELLED = 1024;

const sizeNote = (base64: string): string => `${Buffer.byteLength(base64, "base64")} bytes, not shown`;

/** Replaces binary content with a note. As base64 it tells a model nothing, and costs a token for every byte or two. */
function withoutBinary(value: Json): Json {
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
function textWithoutBinary(text: string): string {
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

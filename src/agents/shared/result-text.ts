import { isUtf8 } from "node:buffer";
import { sizeNote } from "../../config/redactor.ts";
import { type CallAnswer, replayNotice } from "../../core/index.ts";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import {
  isJsonObject,
  objectOf,
  objectsOf,
  parseObject,
  sortedJson,
  stringifyJson,
  textOf,
} from "../../lib/json/index.ts";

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
  if (answer.kind === "error") return `The tool failed: ${withoutBinary(stringifyJson(answer.error))}`;
  const { content, structuredContent, isError, resultType } = answer.result;
  if (resultType === "input_required") return "The tool asked a person for more input, which a job cannot give.";
  const blocks = objectsOf(content);
  const parts = blocks.map(describeBlock);
  if (structuredContent !== undefined && !isSaidIn(blocks, structuredContent)) {
    parts.push(withoutBinary(stringifyJson(structuredContent)));
  }
  const text = parts.filter(Boolean).join("\n") || "(no content)";
  return isError === true ? `The tool failed: ${text}` : text;
}

/** Most servers say the same again as text, which is not worth paying for twice. Some wrap it in an object of one member. */
function isSaidIn(blocks: readonly JsonObject[], structured: Json): boolean {
  const texts = blocks.map(({ text }) => textOf(text));
  const values = texts.map((text) => parseObject(`{"value":${text}}`)?.value ?? text);
  const said = new Set([...texts, ...values, texts, values, blocks].map(sortedJson));
  const members = Object.values(objectOf(structured));
  return [structured, ...(members.length === 1 ? members : [])].some((value = null) => said.has(sortedJson(value)));
}

// Hermes would save an image on its host, and show the model the path.
function describeBlock(block: JsonObject): string {
  if (block.type === "text") return withoutBinary(textOf(block.text));
  const resource = block.type === "resource" ? objectOf(block.resource) : block;
  if (typeof resource.text === "string") return `[resource ${textOf(resource.uri)}]\n${withoutBinary(resource.text)}`;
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
const MIN_LABELLED = 32;
const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

/**
 * Replaces binary content with a note, where text is base64 as a whole or is JSON that holds some. As base64 it tells a
 * model nothing, and costs a token for every byte or two. Every other character stays, since a job may write the text back.
 */
function withoutBinary(text: string): string {
  const note = (base64: string) => `[${sizeNote(base64.replace(DATA_URL, ""))}]`;
  if (isBinary(text)) return note(text);
  const found = new Set(/^\s*[[{]/.test(text) ? binaryIn(parseObject(`{"value":${text}}`)) : []);
  if (found.size === 0) return text;
  return text.replace(JSON_STRING, (quoted) =>
    found.has(JSON.parse(quoted)) ? `"${note(JSON.parse(quoted))}"` : quoted,
  );
}

function binaryIn(value: Json | undefined): string[] {
  if (typeof value === "string") return isBinary(value) ? [value] : [];
  if (Array.isArray(value)) return value.flatMap(binaryIn);
  if (!isJsonObject(value)) return [];
  const isMedia =
    /^(image|audio|video|blob|base64)$/.test(textOf(value.type)) ||
    /^(image|audio|video|application\/(octet|pdf|zip))/.test(textOf(value.mimeType ?? value.mime_type));
  return Object.entries(value).flatMap(([key, item]) => {
    const isLabelled = key === "blob" ? "uri" in value : key === "data" && isMedia;
    // An empty or a short value would also match the same word elsewhere in the text.
    return isLabelled && typeof item === "string" && item.length >= MIN_LABELLED ? item : binaryIn(item);
  });
}

function isBinary(text: string): boolean {
  if (DATA_URL.test(text)) return true;
  if (text.length < MIN_UNLABELLED || /[^A-Za-z0-9+/=\r\n]/.test(text)) return false;
  // Hex, digits and DNA fit the alphabet too, and so does a list of words.
  const isMixed = [/[G-Z]/, /[g-z]/, /\d/, /^\S{60}/].every((kind) => kind.test(text));
  return isMixed && !isUtf8(Buffer.from(text, "base64"));
}

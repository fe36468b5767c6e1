import { type JsonObject, mapText, parseObject } from "../lib/json/index.ts";
import { readWithin } from "../lib/text/bytes.ts";
import type { SecretIndex } from "./split-secrets.ts";

export interface Reading {
  /** The most that one body, or one event of a stream, may hold. */
  readonly maxBytes: number;
  readonly secrets: SecretIndex;
  redact(text: string): string;
}

/** The answer was no completion. The message continues "The backend…", and `said` is its own words, for the record. */
export class BadAnswer extends Error {
  readonly said: JsonObject | undefined;

  constructor(message: string, said?: JsonObject) {
    super(message);
    this.said = said;
  }
}

export const tooLargeAnswer = ({ maxBytes }: Reading) =>
  new BadAnswer(`sent more than ${maxBytes} bytes at once (limits.model_request_bytes)`);

export const readAnswerText = (body: AsyncIterable<Buffer>, reading: Reading) =>
  readWithin(body, reading.maxBytes, () => tooLargeAnswer(reading));

/** A JSON object with our secrets blanked out; undefined for any other text. */
export function objectFrom(text: string, { redact }: Reading): JsonObject | undefined {
  const value = parseObject(text);
  return value && mapText(value, redact);
}

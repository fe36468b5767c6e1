import { isJsonObject, type Json, type JsonObject, objectsOf } from "../../../lib/json/index.ts";
import { estimateTokens } from "../../estimate-tokens.ts";
import type { Tokens } from "../../prices.ts";
import type { Transcript } from "../api.ts";
import { MAX_CHOICES } from "./request.ts";
import { reportedTokens } from "./tokens.ts";

// Ordinary text has about four. Counting low means that a backend which keeps to its limit is not cut short.
const MAX_CHARACTERS_PER_TOKEN = 6;
// Every choice, and every piece of a tool call, is kept until the answer ends. So it counts even if it says nothing,
// at half a token or more, or a backend could fill our memory without ever reaching its limit.
const BULK_PER_TOKEN = 1000;
const MIN_BULK = 500;

interface Choice {
  content: string;
  reasoning: string;
  readonly calls: Map<Json, { name: string; arguments: string }>;
  finishReason: Json | undefined;
}

export class ChatTranscript implements Transcript {
  readonly #choices = new Map<Json, Choice>();
  #reported: Tokens | undefined;
  #ranOn = false;
  #pieces = 0;
  #characters = 0;
  #bulk = 0;

  add(completion: JsonObject): boolean {
    const size = this.#characters + this.#bulk;
    this.#reported = reportedTokens(completion.usage) ?? this.#reported;
    for (const { index = 0, delta, message, finish_reason } of objectsOf(completion.choices)) {
      const choice = this.#choices.get(index) ?? {
        content: "",
        reasoning: "",
        calls: new Map(),
        finishReason: undefined,
      };
      if (!this.#choices.has(index)) this.#keep(index);
      this.#choices.set(index, choice);
      const said = delta ?? message;
      const [before, bulkBefore] = [this.#characters, this.#bulk];
      if (isJsonObject(said)) this.#addTo(choice, said);
      if (this.#characters > before) this.#pieces++;
      if (this.#characters > before || this.#bulk > bulkBefore) this.#ranOn ||= choice.finishReason !== undefined;
      this.#ranOn ||= this.#choices.size > MAX_CHOICES;
      choice.finishReason ??= finish_reason || undefined;
    }
    return this.#characters + this.#bulk > size;
  }

  #addTo(choice: Choice, said: JsonObject): void {
    choice.content += this.#counted(said.content) + this.#counted(said.refusal);
    choice.reasoning += this.#counted(said.reasoning_content ?? said.reasoning);
    for (const piece of objectsOf(said.tool_calls)) {
      const { index = choice.calls.size, function: part } = piece;
      this.#keep(piece);
      if (!isJsonObject(part)) continue;
      const call = choice.calls.get(index) ?? { name: "", arguments: "" };
      choice.calls.set(index, call);
      call.name ||= this.#counted(part.name);
      call.arguments += this.#counted(part.arguments);
    }
  }

  #keep(value: Json): void {
    this.#bulk += Math.max(MIN_BULK, JSON.stringify(value).length);
  }

  #counted(value: Json | undefined): string {
    const text = typeof value === "string" ? value : value ? JSON.stringify(value) : "";
    this.#characters += text.length;
    return text;
  }

  /** The indexes of the choices that have begun and not ended. */
  get open(): Json[] {
    return [...this.#choices].flatMap(([index, { finishReason }]) => (finishReason ? [] : [index]));
  }

  /** A backend that goes on talking after its `finish_reason` has not finished. */
  get isFinished(): boolean {
    return !this.#ranOn && this.#choices.size > 0 && this.open.length === 0;
  }

  get reported(): Tokens | undefined {
    return this.#reported;
  }

  get leastOutput(): number {
    return Math.max(
      this.#pieces,
      Math.floor(this.#characters / MAX_CHARACTERS_PER_TOKEN),
      Math.floor(this.#bulk / BULK_PER_TOKEN),
      this.#reported?.output ?? 0,
    );
  }

  get likelyOutput(): number {
    const texts = [...this.#choices.values()].flatMap(({ content, reasoning, calls }) => [
      content,
      reasoning,
      ...[...calls.values()].flatMap((call) => [call.name, call.arguments]),
    ]);
    return Math.max(this.leastOutput, estimateTokens(texts.join(" ")));
  }

  cutOff(last: JsonObject): JsonObject {
    return {
      ...last,
      choices: this.open.map((index) => ({ index, delta: {}, finish_reason: "length" })),
      usage: undefined,
    };
  }

  toJSON(): Json {
    return [...this.#choices.values()].map(({ content, reasoning, calls, finishReason }) => ({
      content,
      reasoning: reasoning || undefined,
      tool_calls: calls.size > 0 ? [...calls.values()] : undefined,
      finish_reason: finishReason,
    }));
  }
}

import { LRUCache } from "lru-cache";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ModelTurn, WrittenCall } from "../../models/apis/agent-api.ts";
import { BrokenAnswer, type ModelError } from "../../models/models.ts";

const THINKING = /<(think|thinking|reasoning)>[\s\S]*?(<\/\1>|$)/gi;
const KEPT_CHARACTERS = 100_000;
const EMPTY = "The model gave an empty reply.";
const CALL_AS_TEXT =
  "The model wrote a tool call as text, in a form that cannot be run. Its server may lack the chat template or the tool parser for it.";
const NOT_ASKED = "The run ended without asking the model anything.";
const STILL_CALLING = "The agent ended the run while the model was still calling tools.";
/** Hermes's own tools that call the model from threads which a stop does not reach. */
const SLOW_TO_STOP = /^(vision_analyze|video_analyze|browser_vision|web_extract)$/;

/**
 * Our own view of a job's model calls. Hermes reports a run as `completed`, with an error sentence for its output,
 * after replies that were empty, cut short or never came.
 */
export class RunObserver {
  onText = (_text: string): void => {};
  #said = "";
  #fault: string | undefined = NOT_ASKED;
  #slowToStop = false;
  #wasRefused = false;
  readonly #callIds = new LRUCache<string, true>({ maxSize: 100_000, sizeCalculation: (_, id) => id.length + 50 });

  /** The latest of what the agent has said, its subagents aside. */
  get said(): string {
    return this.#said.replace(THINKING, "").trim();
  }

  /** Why the last model call gave no final answer; undefined when it gave one. */
  get fault(): string | undefined {
    return this.#fault;
  }

  /** The same, if the cause lay with the model or its backend, and so also explains an agent that gave up. */
  get modelFault(): string | undefined {
    return this.#fault === NOT_ASKED || this.#fault === STILL_CALLING ? undefined : this.#fault;
  }

  /** Why the agent's last words are no answer; undefined when they are one. */
  faultIn(output: string): string | undefined {
    // After an empty last reply Hermes may fall back on the model's earlier words, which is a fair answer.
    const isTheModels = output.trim() !== "" && this.#fault === EMPTY && this.said.includes(output.trim());
    return isTheModels ? undefined : this.#fault;
  }

  /** Whether the last turn set off a tool that may still call the model long after a stop. */
  get slowToStop(): boolean {
    return this.#slowToStop;
  }

  hear(text: string): void {
    this.onText(text);
    this.#said += text;
    if (this.#said.length > 2 * KEPT_CHARACTERS) this.#said = this.#said.slice(-KEPT_CHARACTERS);
  }

  /** False for an id that is empty, or that another call of the job has had. */
  claimCallId(id: string): boolean {
    if (id === "" || this.#callIds.has(id)) return false;
    this.#callIds.set(id, true);
    return true;
  }

  sawTurn({ text, calls, cutShort }: ModelTurn, how: { hadTools: boolean; isBrokenCall: boolean }): void {
    // After a refusal Hermes may have the model summarise the history, which does not show that the job can go on.
    if (this.#wasRefused && !how.hadTools) return;
    this.#wasRefused = false;
    if (cutShort) this.#fault = "The model's reply kept running into its output limit (max_output_tokens).";
    else if (calls.length > 0) this.#fault = STILL_CALLING;
    else if (how.isBrokenCall) this.#fault = CALL_AS_TEXT;
    else if (text.replace(THINKING, "").trim() === "") this.#fault = EMPTY;
    else this.#fault = undefined;
  }

  /** `calls` are those that Hermes is about to run. The agent's own next turn shows that all earlier ones are over. */
  sawPassedOn(calls: readonly WrittenCall[], isMain: boolean): void {
    if (isMain) this.#slowToStop = false;
    this.#slowToStop ||= calls.some(({ name }) => SLOW_TO_STOP.test(name));
  }

  /** For a reply that is not looked into. */
  sawAnswer(): void {
    this.#fault = undefined;
  }

  sawError({ message }: ModelError, hadTools: boolean): void {
    this.#fault = message;
    this.#wasRefused ||= hadTools;
  }

  async *watch(chunks: AsyncIterable<JsonObject>): AsyncIterable<JsonObject> {
    try {
      yield* chunks;
    } catch (error) {
      this.#fault = error instanceof BrokenAnswer ? error.message : "The model's stream broke off.";
      throw error;
    }
  }
}

import type { Turn } from "./rewrite-reply.ts";

const THINKING = /<(think|thinking|reasoning)>[\s\S]*?(<\/\1>|$)/gi;
const KEPT_CHARACTERS = 100_000;
const EMPTY = "The model gave an empty reply.";

/**
 * Our own view of a job's model calls. Hermes reports a run as `completed`, with an error sentence for its output,
 * after replies that were empty, cut short or never came.
 */
export class Witness {
  #said = "";
  #fault: string | undefined = "The run ended without asking the model anything.";

  /** The latest of what the agent has said, its subagents aside. */
  get said(): string {
    return this.#said.replace(THINKING, "").trim();
  }

  /** Why the last model call gave no final answer; undefined when it gave one. */
  get fault(): string | undefined {
    return this.#fault;
  }

  get emptyAtLast(): boolean {
    return this.#fault === EMPTY;
  }

  hear(text: string): void {
    this.#said += text;
    if (this.#said.length > 2 * KEPT_CHARACTERS) this.#said = this.#said.slice(-KEPT_CHARACTERS);
  }

  sawTurn({ text, calls, cutShort }: Turn): void {
    if (cutShort) this.#fault = "The model's reply kept running into its output limit (max_output_tokens).";
    else if (calls.length > 0) this.#fault = "Hermes ended the run while the model was still calling tools.";
    else if (text.replace(THINKING, "").trim() === "") this.#fault = EMPTY;
    else this.#fault = undefined;
  }

  sawFailure(fault: string): void {
    this.#fault = fault;
  }
}

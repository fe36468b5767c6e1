import { type Clock, deferred, within } from "../../lib/async/index.ts";
import type { ModelReply } from "../../models/models.ts";

/**
 * How long an ending job waits for its aborted calls to be recorded. A write that was sent may take far longer, and a
 * stream to an agent that has stopped reading never ends, though it is settled all the same.
 */
const GRACE_MS = { tool: 250, model: 10_000 };

/** A job's calls that have begun and are not yet on record. */
export class OpenCalls {
  readonly #open = { tool: new Set<Promise<void>>(), model: new Set<Promise<void>>() };

  get any(): boolean {
    return this.#open.tool.size + this.#open.model.size > 0;
  }

  tool<T>(answer: Promise<T>): Promise<T> {
    return answer.finally(this.#add("tool"));
  }

  /** A call that streams is open until its stream ends. */
  async model(pending: Promise<ModelReply>): Promise<ModelReply> {
    const close = this.#add("model");
    const reply = await pending.catch((error) => {
      close();
      throw error;
    });
    if (reply.kind === "stream") return { ...reply, chunks: andThen(reply.chunks, close) };
    close();
    return reply;
  }

  /** Once the grant has aborted: resolves when every model call is paid for and on record. */
  async settled(clock: Clock): Promise<void> {
    const kinds = ["tool", "model"] as const;
    await Promise.all(kinds.map((kind) => within(clock, GRACE_MS[kind], Promise.all(this.#open[kind]))));
  }

  #add(kind: "tool" | "model"): () => void {
    const { promise, resolve } = deferred<void>();
    this.#open[kind].add(promise);
    return () => {
      this.#open[kind].delete(promise);
      resolve();
    };
  }
}

async function* andThen<T>(items: AsyncIterable<T>, onEnd: () => void): AsyncIterable<T> {
  try {
    yield* items;
  } finally {
    onEnd();
  }
}

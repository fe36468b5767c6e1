import type { Signal } from "../../lib/async/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { ModelReply } from "../../models/models.ts";
import { type OnLimit, overspending } from "../shared/observe-model-call.ts";
import type { RunObserver } from "../shared/run-observer.ts";

/**
 * Passes a reply on unchanged, and notes how it went. Agents give a model's error, or a reply that the budget has cut
 * short, as their answer, and some try a backend that is out of credit for hours.
 */
export function watchReply(reply: ModelReply, left: Signal, observer: RunObserver, onLimit: OnLimit): ModelReply {
  if (reply.kind === "refused") return reply;
  if (reply.kind === "error") {
    observer.sawError(reply, false);
    if (reply.isFinal) onLimit("agent_error", reply.message);
    return reply;
  }
  observer.sawAnswer();
  const checkMoney = () => {
    const why = overspending(reply, reply.isCutShort?.() ?? false);
    if (why) onLimit("cost_limit", why);
  };
  // Before each chunk, since an agent may answer as soon as it has the last.
  async function* checked(chunks: AsyncIterable<JsonObject>) {
    try {
      for await (const chunk of chunks) {
        checkMoney();
        yield chunk;
      }
    } catch (error) {
      // An agent that hangs up has had what it wanted.
      if (!left.aborted) throw error;
    }
    checkMoney();
  }
  if (reply.kind === "stream") return { ...reply, chunks: observer.watch(checked(reply.chunks)) };
  checkMoney();
  return reply;
}

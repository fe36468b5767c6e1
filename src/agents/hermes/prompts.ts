import type { AgentTool, Calls } from "../../calls/calls.ts";
import type { Grant } from "../../core/index.ts";
import { asAbortSignal } from "../../lib/async/index.ts";
import type { PromptId, RunEvent } from "./runs-api.ts";

export const PROMPT: AgentTool = {
  name: "dangerous_command",
  effect: "prompt",
  definition: {
    description: "Hermes asks whether it may run a command that it finds dangerous.",
    inputSchema: { type: "object", properties: { command: { type: "string" }, description: { type: "string" } } },
  },
};

export interface Prompts {
  /** Takes every event of the run, in order. */
  hear(event: RunEvent): void;
  /** Withdraws the open request, for when we can no longer know which prompt is open. */
  close(): void;
}

/**
 * Turns a run's dangerous-command prompts into approvals. Hermes 0.19 gives a prompt no id, says nothing when one lapses, and
 * applies an answer to the oldest that is open. So an approval is passed on only while its prompt must be that one.
 */
export function relayPrompts(
  calls: Calls,
  grant: Grant,
  answer: (choice: "once" | "deny", prompt: PromptId) => Promise<void>,
): Prompts {
  const running: string[] = [];
  let open: AbortController | undefined;
  let previous: Promise<void> = Promise.resolve();

  function close(): void {
    open?.abort();
    open = undefined;
  }

  async function ask(event: RunEvent, lapsed: AbortSignal): Promise<void> {
    const { command, description } = event;
    const signal = AbortSignal.any([asAbortSignal(grant.signal), lapsed]);
    if (signal.aborted) return;
    const args = { command: command ?? "", description: description ?? "" };
    const refusal = await calls.release({ ...grant, signal }, PROMPT, args);
    if (signal.aborted) return;
    open = undefined;
    await answer(refusal ? "deny" : "once", event);
  }

  // One after another, or a repeated command would join the request that is being withdrawn.
  const enqueue = (step: () => Promise<void>) => {
    previous = previous.then(step).catch(() => {});
  };

  return {
    close,
    hear(event) {
      if (event.event === "tool.started") running.push(event.tool ?? "");
      if (event.event === "tool.completed") {
        running.splice(Math.max(0, running.indexOf(event.tool ?? "")), 1);
        if (running.length === 0) close();
      }
      if (event.event !== "approval.request") return;
      // One tool waits on one prompt, so the last has lapsed. Among subagents both may be open, and neither can be named.
      const ambiguous = open !== undefined && (running.length > 1 || running.includes("delegate_task"));
      // Where prompts have ids, a denial answers only its own, so the open one stands.
      if (!(ambiguous && event.request_id)) close();
      if (ambiguous) return enqueue(() => answer("deny", event));
      open = new AbortController();
      const { signal } = open;
      enqueue(() => ask(event, signal));
    },
  };
}

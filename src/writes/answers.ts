import { type CallAnswer, Refusal, type RefusalStatus } from "../core/index.ts";
import type { JsonObject } from "../lib/json/index.ts";
import { rfc3339 } from "../lib/text/time.ts";
import { hasResult, type Write } from "./write.ts";

/** What a write's owner is told of it, as it stands. */
export function answerFor(write: Write): CallAnswer {
  const refusal = (status: RefusalStatus, reason: string, nextStep: string, details: JsonObject = {}): CallAnswer => ({
    kind: "refusal",
    refusal: new Refusal(status, reason, nextStep, { approval_id: write.id, ...details }),
  });
  const open = { state: write.state, deadline: rfc3339(write.deadline) };
  const check = "Call approval_check with this approval_id for the result.";

  switch (write.state) {
    case "pending": {
      const then =
        write.sender === "holder"
          ? "Once approved, repeat this exact call with the approval_capability that they were shown."
          : write.sender === "agent"
            ? "It does not run by itself: once approved, repeat this exact call."
            : `Once approved, it runs by itself. ${check}`;
      return refusal(
        "pending_approval",
        "approval_required",
        `Nothing has been changed yet: an operator must approve this call. ${then}`,
        open,
      );
    }
    case "approved":
      if (write.sends > 0) {
        const next = write.sender === "holder" ? "Repeat the call with the same capability" : "It is being sent again";
        return refusal(
          "outcome_unknown",
          "resend_due",
          `It was sent and may have taken effect. ${next}; the server acts on it only once. ${check}`,
          open,
        );
      }
      if (write.sender === "holder") {
        return refusal(
          "pending_approval",
          "capability_required",
          "It is approved. Repeat this exact call with its approval_capability.",
          open,
        );
      }
      if (write.sender === "agent") {
        const when = write.reason === "frozen" ? "once an operator has lifted the freeze" : "before the deadline";
        const words = `It is approved and has not run: it is your own tool, which only you can run. Repeat this exact call ${when}.`;
        return refusal("pending_approval", write.reason ?? "repeat_required", words, open);
      }
      return refusal(
        "pending_approval",
        write.reason ?? "sending",
        write.reason === "frozen"
          ? `It is approved, and waits until an operator lifts the freeze. ${check}`
          : `It is approved and has not been sent yet. It runs as soon as it can, until the deadline. ${check}`,
        open,
      );
    case "dispatching":
      return refusal(
        "pending_approval",
        "sending",
        `It has been sent, and the server has not answered yet. ${check} Repeating this exact call does the same for now, but once the answer is older than limits.retry_seconds it is a new write.`,
        open,
      );
    case "denied": {
      const words = `An operator denied this call${write.note ? `: ${write.note}` : "."}\nNothing was changed. Do not ask for it again as it is.`;
      return refusal("denied", "operator_denied", words, { note: write.note ?? undefined });
    }
    case "unknown":
      return refusal(
        "outcome_unknown",
        write.reason ?? "answer_lost",
        "It was sent and no usable answer came back, so it may have taken effect. Do not repeat it: an operator must look, and settle it.",
      );
    case "released":
      return refusal(
        "approval_rejected",
        "approval_already_applied",
        "This call has already been handed to the agent to run, once.",
      );
    default: {
      const { answer } = write;
      if (answer === null) throw new Error(`Write ${write.id} is ${write.state} and has no answer.`);
      return answer.kind === "refusal" ? refusal(answer.status, answer.reason, answer.nextStep) : answer;
    }
  }
}

/** The answer for a call that met a write which had already ended. */
export function replayOf(write: Write): CallAnswer {
  if (!hasResult(write)) return answerFor(write);
  return {
    ...answerFor(write),
    replayed: { approval_id: write.id, ran_at: rfc3339(write.answeredAt ?? write.createdAt) },
  };
}

/** What a capability's holder is told after its own attempt, which it may have to make again. */
export function answerForHolder(write: Write): CallAnswer {
  if (write.state !== "approved") return answerFor(write);
  if (write.reason === "server_error" && write.answer && write.answer.kind !== "refusal") return write.answer;
  if (write.sends > 0) return answerFor(write);
  const nextStep =
    "It was not sent this time, and nothing was changed. The capability is still good: repeat the call before the deadline.";
  const details = { approval_id: write.id, deadline: rfc3339(write.deadline) };
  return {
    kind: "refusal",
    refusal: new Refusal(
      write.reason === "frozen" ? "denied" : "unavailable",
      write.reason ?? "not_sent",
      nextStep,
      details,
    ),
  };
}

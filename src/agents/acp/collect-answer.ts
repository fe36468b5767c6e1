import { type JsonObject, objectOf, textOf } from "../../lib/json/index.ts";
import { MAX_ANSWER_BYTES, TOO_LONG } from "../sandboxed/read-output.ts";

/** Finds an agent's answer in its session's updates: its last words, without those that only led up to a tool. */
export function collectAnswer(onText: (text: string) => void) {
  let [words, bytes, isOver] = ["", 0, false];
  let lastMessage: unknown;
  return {
    /** Throws when the words are too many. */
    add({ sessionUpdate, content, messageId }: JsonObject): void {
      if (sessionUpdate === "tool_call") isOver = true;
      const text = sessionUpdate === "agent_message_chunk" ? textOf(objectOf(content).text) : "";
      if (text === "") return;
      if (isOver || messageId !== lastMessage) {
        if (words !== "") onText("\n\n");
        [words, bytes, isOver, lastMessage] = ["", 0, false, messageId];
      }
      bytes += Buffer.byteLength(text);
      if (bytes > MAX_ANSWER_BYTES) throw new Error(TOO_LONG);
      words += text;
      onText(text);
    },
    clear(): void {
      words = "";
    },
    text: () => words.trim(),
  };
}

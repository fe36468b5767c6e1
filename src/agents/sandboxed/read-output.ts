import type { Sandbox } from "../../sandbox/start-sandbox.ts";

/** An answer is read by a person or a model. Anything larger belongs in a file. */
export const MAX_ANSWER_BYTES = 1024 * 1024;

export const TOO_LONG = `The agent gave an answer of more than ${MAX_ANSWER_BYTES} bytes. It should leave that much in a file.`;
const NOT_TEXT = "The agent printed something that is not UTF-8 text.";

/** All that a program prints, once it has ended. Rejects, with a sentence for the job's owner, unless that is text and it ends well. */
export async function readOutput({ stdout, ended }: Sandbox, onText: (text: string) => void): Promise<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [output, bytes] = ["", 0];

  function decode(chunk?: Buffer): string {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw new Error(NOT_TEXT);
    }
  }

  for await (const chunk of stdout as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > MAX_ANSWER_BYTES) throw new Error(TOO_LONG);
    if (chunk.includes(0)) throw new Error(NOT_TEXT);
    const text = decode(chunk);
    output += text;
    onText(text);
  }
  const { how, succeeded } = await ended;
  if (!succeeded) throw new Error(`The agent ${how}.`);
  return (output + decode()).trimEnd();
}

import type { Protocol } from "../sandboxed/custom/program.ts";
import { readOutput } from "../sandboxed/read-output.ts";

export const protocol: Protocol = {
  mounts: [],
  ask(sandbox, { prompt }, onText) {
    // A shell's `read` takes a last line with no end for a failure.
    sandbox.stdin.end(prompt.endsWith("\n") ? prompt : `${prompt}\n`);
    return readOutput(sandbox, onText);
  },
};

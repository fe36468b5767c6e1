import { z } from "zod";
import type { Turn } from "../../../jobs/agent-runtime.ts";
import { deferred } from "../../../lib/async/index.ts";
import { type Json, parseMessage, stringifyJson, withDoubles } from "../../../lib/json/index.ts";
import { Intake } from "../../../lib/memory/intake.ts";
import { NoMemory } from "../../../lib/memory/pool.ts";
import { SMALL_BYTES } from "../../../lib/text/bytes.ts";
import type { Sandbox } from "../../../sandbox/start-sandbox.ts";
import { hearLines, LineTooLong } from "../../sandboxed/hear-lines.ts";
import type { Runner } from "../../sandboxed/program.ts";

const MAX_REPORT_BYTES = 16 * 1024 * 1024;
const MAX_DEPTH = 32;
const TOO_MUCH = "gave an answer and a history for which the gateway's heap has no room (Node's --max-old-space-size)";
const TOO_LONG = `gave an answer and a history of more than ${MAX_REPORT_BYTES} bytes`;
const UNREADABLE = "reported something that could not be read";

const answer = z.object({
  output: z.string(),
  failed: z.boolean(),
  messages: z.array(z.custom<Json>()),
  replaces: z.boolean(),
});

/** What launcher.py says. Once a job has run in its sandbox, any program in there can have said it. */
const report = z
  .object({ toolsets: z.record(z.string(), z.array(z.string())), text: z.string(), answer, reviewed: z.literal(true) })
  .partial();

/** Resolves once the launcher in this sandbox has warmed Hermes up. */
export async function connectRunner(sandbox: Sandbox): Promise<Runner> {
  const [warm, answered, reviewed] = [
    deferred<Runner["toolsets"]>(),
    deferred<z.output<typeof answer>>(),
    deferred<void>(),
  ];
  let onText = (_text: string) => {};
  const intake = new Intake("model", "reports");
  answered.promise.catch(() => {});

  function fail(what: string): void {
    for (const waiting of [warm, answered]) waiting.reject(new Error(`Hermes ${what}.`));
    reviewed.resolve();
    sandbox.stdout.destroy();
  }

  function take(line: Buffer): void {
    const said = report.parse(withDoubles(parseMessage(line.toString(), MAX_DEPTH)));
    if (said.toolsets) warm.resolve(said.toolsets);
    if (said.text) onText(said.text);
    if (said.answer) answered.resolve(said.answer);
    if (said.reviewed) reviewed.resolve();
  }

  const heard = hearLines(sandbox.stdout, {
    maxBytes: MAX_REPORT_BYTES,
    async line(bytes) {
      // An answer brings its whole history, so it waits for memory, and keeps that while its sandbox lives.
      if (bytes.length > SMALL_BYTES) await intake.admit(bytes);
      take(bytes);
    },
    fail: (error) => fail(error instanceof NoMemory ? TOO_MUCH : error instanceof LineTooLong ? TOO_LONG : UNREADABLE),
  });
  void sandbox.ended.then(async ({ how }) => {
    await heard();
    fail(`${how} in mid-job`);
    intake.release();
  });

  return {
    toolsets: await warm.promise,
    async run({ history, ...order }, listener) {
      onText = listener;
      sandbox.stdin.write(`${stringifyJson({ ...order, history: history.flatMap(messagesOf) })}\n`);
      const { failed, ...given } = await answered.promise;
      onText = () => {};
      if (failed) throw new Error("Hermes reported that the run failed.");
      return given;
    },
    review() {
      sandbox.stdin.write("review\n");
      return reviewed.promise;
    },
  };
}

const messagesOf = ({ task, result, transcript }: Turn): readonly Json[] =>
  transcript?.messages ?? [
    { role: "user", content: task },
    { role: "assistant", content: result },
  ];

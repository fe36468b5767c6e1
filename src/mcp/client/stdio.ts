import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Clock, sleep } from "../../lib/async/index.ts";
import { expandHome } from "../../lib/files.ts";
import { stringifyJson } from "../../lib/json/index.ts";
import { type Child, type ChildOptions, startChild } from "../../lib/process/start-child.ts";
import { offHeap } from "../../lib/text/bytes.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { readLines } from "./framing.ts";
import { type Inbox, isRequest, NO_ANSWER, notSent, type Transport } from "./transport.ts";

const GRACE_MS = 2000;
const MAX_BACKLOG = 32 * 1024 * 1024;
const NOT_READING = notSent("server_down", "The server is not reading its input.");

/** Another way to start a server's program, such as in a sandbox. */
export interface Launcher {
  start(options: ChildOptions): Child;
  /** Advice for a server that ended before its first call, if this way of starting it may be why. */
  explain(stderr: string): string | undefined;
}

interface StdioOptions extends ChildOptions {
  readonly launcher?: Launcher;
  /** Where a relative `cwd` starts. */
  readonly folder: string;
  readonly clock: Clock;
  redact(text: string): string;
}

/** One child process, shared by every call, with a message a line. */
export function openStdio(options: StdioOptions, inbox: Inbox): Transport {
  const cwd = resolve(options.folder, expandHome(options.cwd ?? "."));
  if (!existsSync(cwd)) throw new Error(`The server's folder ${cwd} does not exist.`);
  const child = (options.launcher?.start ?? startChild)({ ...commandLine(options, cwd), env: options.env, cwd });
  const { stdin, stdout, stderr } = child.process;
  // Why it would not start. Once a call has gone in, its stderr may quote arguments, which no log of ours may hold.
  let complaint: string | undefined = "";

  const read = readLines(inbox);
  const pace = inbox.pace(stdout);
  stdout.on("data", (chunk) => pace(read(chunk)));
  stderr.setEncoding("utf8").on("data", (text: string) => {
    if (complaint !== undefined) complaint = (complaint + text).slice(-8192);
  });
  const drained = new AbortController();
  child.process.once("close", () => drained.abort());
  void child.ended.then(async (how) => {
    // Its last answers may still be in the pipe.
    await sleep(options.clock, 1000, drained.signal);
    const redacted = options.redact(complaint ?? "");
    const said = redacted.trim().replace(/\s+/g, " ").slice(-400);
    const sentences = [`The server ${how}.`, options.launcher?.explain(redacted), said && `It said: ${said}`];
    inbox.closed(escapeLine(sentences.filter(Boolean).join(" ")));
  });

  // The lines of one tick of the event loop leave together, since waking the server costs more than a call's other work.
  let thisTick = { lines: 0 };
  function joinTick(): { readonly lines: number } {
    if (stdin.writableCorked === 0) {
      thisTick = { lines: 0 };
      stdin.cork();
      setImmediate(() => stdin.uncork());
    }
    thisTick.lines++;
    return thisTick;
  }

  return {
    streamPerRequest: false,
    send({ message, actor }, onEnd) {
      if (actor !== undefined) complaint = undefined;
      const backlog = stdin.writableLength;
      if (backlog > MAX_BACKLOG) onEnd(NOT_READING);
      else {
        const tick = joinTick();
        stdin.write(offHeap(`${stringifyJson(message)}\n`), (error) => {
          if (!isRequest(message)) onEnd(NO_ANSWER);
          // Lines that wait are written together, and fail together though the first of them arrived.
          else if (error && backlog === 0 && tick.lines === 1 && actor !== undefined) onEnd(NOT_READING);
        });
      }
      return { hangUp: () => true, finish() {} };
    },
    async close() {
      stdin.end();
      await child.stop(GRACE_MS);
    },
  };
}

/** Some clients take a whole command line as `command`. No shell reads it here: it is only split, minding quotes. */
function commandLine({ command, args }: ChildOptions, cwd: string): Pick<ChildOptions, "command" | "args"> {
  if (existsSync(resolve(cwd, expandHome(command)))) return { command: expandHome(command), args };
  const words = [...command.matchAll(/"([^"]*)"|'([^']*)'|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
  return { command: expandHome(words[0] ?? command), args: [...words.slice(1), ...args] };
}

// JSON-RPC with an agent that is not trusted: whatever it sends, our memory and time are bounded, and the fault is its job's alone.

import { z } from "zod";
import { type Deferred, deferred } from "../../lib/async/index.ts";
import type { Json, JsonObject } from "../../lib/json/index.ts";
import { Intake } from "../../lib/memory/intake.ts";
import type { Sandbox } from "../../sandbox/start-sandbox.ts";
import { hearLines } from "../sandboxed/hear-lines.ts";

const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
/** Bytes do not tell what a message costs: 16 MiB of `{},` would hold up the gateway for seconds. */
const MAX_MESSAGE_VALUES = 500_000;
/** In one job. Agents report a running command's whole output again and again, so this is far above any answer. */
const MAX_BYTES = 256 * 1024 * 1024;
/** What a line and a value count for at least, since many short ones cost more than one long one. */
const MIN_BYTES = { line: 256, value: 16 };
const NO_SUCH_METHOD = { code: -32601, message: "Method not found" };

const message = z.object({
  jsonrpc: z.literal("2.0"),
  id: z.union([z.number(), z.string()]).nullish(),
  method: z.string().optional(),
  params: z.custom<Json>().optional(),
  result: z.custom<Json>().optional(),
  error: z.object({ code: z.number(), message: z.string(), data: z.custom<Json>().optional() }).optional(),
});

export class AgentError extends Error {
  readonly code: number;

  constructor({ code, message }: { code: number; message: string }) {
    super(message);
    this.code = code;
  }
}

/** Gives the result of an agent's request, or undefined if there is no such method. What it throws ends the connection. */
export type Handler = (method: string, params: Json | undefined) => JsonObject | undefined;

/** Returns the function that makes a request. That rejects with an `AgentError`, or else with a sentence for the job's owner. */
export function connect({ stdin, stdout, ended }: Sandbox, handle: Handler) {
  const waiting = new Map<unknown, Deferred<Json | undefined>>();
  const broken = deferred<never>();
  let [bytes, lastId] = [0, 0];
  broken.promise.catch(() => {});

  const send = (fields: JsonObject) => stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...fields })}\n`);

  /** Once the heap has room for it. */
  async function hear(line: Buffer): Promise<void> {
    const intake = new Intake("answer", "agents");
    try {
      const found = await intake.admit(line);
      take(line, found.containers + found.commas);
    } finally {
      intake.release();
    }
  }

  function take(line: Buffer, values: number): void {
    if (values > MAX_MESSAGE_VALUES) throw flooded("a message of too many values");
    const text = line.toString().trim();
    bytes += Math.max(line.length, MIN_BYTES.line, values * MIN_BYTES.value);
    if (bytes > MAX_BYTES) throw new Error("The agent flooded its stdout.");
    if (stdin.writableLength > MAX_MESSAGE_BYTES) throw flooded("requests whose answers it does not read");
    if (text === "") return;
    const { id, method, params, result, error } = read(text);
    if (method !== undefined) {
      const answer = handle(method, params);
      if (id !== undefined) send(answer ? { id, result: answer } : { id, error: NO_SUCH_METHOD });
    } else if (error) waiting.get(id)?.reject(new AgentError(error));
    else waiting.get(id)?.resolve(result);
  }

  const heard = hearLines(stdout, { maxBytes: MAX_MESSAGE_BYTES, line: hear, fail: broken.reject });
  void ended.then(async ({ how }) => {
    await heard();
    broken.reject(new Error(`The agent ${how} before it had answered.`));
    stdout.destroy();
  });

  return (method: string, params: JsonObject): Promise<Json | undefined> => {
    const reply = deferred<Json | undefined>();
    waiting.set(++lastId, reply);
    send({ id: lastId, method, params });
    return Promise.race([reply.promise, broken.promise]);
  };
}

const flooded = (what: string) => new Error(`The agent flooded its stdout, with ${what}.`);

function read(text: string): z.output<typeof message> {
  try {
    return message.parse(JSON.parse(text));
  } catch {
    throw new Error(`The agent printed something that is not ACP: ${JSON.stringify(text.slice(0, 200))}.`);
  }
}

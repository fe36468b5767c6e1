import { once } from "node:events";
import { createInterface } from "node:readline/promises";
import { DEFAULT_KIND } from "../agents/index.ts";
import { PropylonError } from "../core/index.ts";
import { listModels } from "../setup/list-models.ts";
import { byAgent, incidentScript } from "./by-agent.ts";
import { byScript } from "./by-script.ts";
import type { Cast } from "./demo-settings.ts";
import { createNarrator, type Narrator } from "./narrator.ts";
import { createScriptedModel } from "./scripted-model.ts";
import { type Defer, listenOnLoopback, setStage } from "./stage.ts";

export interface DemoOptions {
  readonly modelUrl?: string;
  readonly model?: string;
  readonly hermes: string;
  readonly scriptOnly?: boolean;
  readonly yes?: boolean;
}

const interruption = () => new PropylonError("failed", "The demo was interrupted.");

/** Plays both parts, and leaves nothing behind. Resolves with the claims, all of which held. */
export async function playDemo(options: DemoOptions, out: NodeJS.WriteStream): Promise<readonly string[]> {
  const narrator = createNarrator(out);
  const undoing: (() => unknown)[] = [];
  const defer: Defer = (undo) => undoing.unshift(undo);
  const clearStage = async () => {
    for (const undo of undoing.splice(0)) await undo();
  };
  const interrupted = new Promise<never>((_, reject) => {
    const interrupt = () => reject(interruption());
    process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  });

  async function play(): Promise<void> {
    narrator.part("The incident lab");
    narrator.say("A mock company API, a small MCP server over it, and a real gateway in front, all on this machine.");
    const agent = options.scriptOnly ? undefined : await castAgent(options, narrator, defer);
    const stage = await setStage(agent, defer);
    await byScript(stage, narrator);
    if (agent) await byAgent(stage, narrator, () => decide(options, narrator, out, defer));
  }

  try {
    await Promise.race([play(), interrupted]);
    return narrator.claims;
  } finally {
    await clearStage();
  }
}

async function castAgent(options: DemoOptions, { say, quote }: Narrator, defer: Defer): Promise<Cast["agent"]> {
  const api_key = (options.modelUrl && process.env.MODEL_API_KEY) || undefined;
  const url =
    options.modelUrl?.replace(/\/+$/, "") ?? `${await listenOnLoopback(createScriptedModel(incidentScript), defer)}/v1`;
  const model = options.model ?? (await firstModelAt(url, api_key));
  say(`Hermes is real. Its model is ${options.modelUrl ? model : "a script; --model-url takes a real one"}.`);

  const installing = new AbortController();
  defer(() => installing.abort());
  const onProgress = (step: string) => step.startsWith("Fetching") || quote(`${step}.`);
  const command =
    (await DEFAULT_KIND.install({ command: options.hermes }, { onProgress, signal: installing.signal })) ??
    options.hermes;
  return { command, backend: { url, model, api_key } };
}

async function firstModelAt(url: string, api_key: string | undefined): Promise<string> {
  const [first] = (await listModels({ url, api_key }).catch(() => undefined))?.models ?? [];
  if (first) return first.id;
  const fix = "--model-url usually ends in /v1, a key goes in MODEL_API_KEY, and --model names the model.";
  throw new PropylonError("unavailable", `No model is listed at ${url}/models. ${fix}`);
}

async function decide(
  { yes }: DemoOptions,
  { say }: Narrator,
  out: NodeJS.WriteStream,
  defer: Defer,
): Promise<boolean> {
  if (yes || !process.stdin.isTTY || !out.isTTY) {
    say("The demo approves it in the operator's place. At a terminal, without --yes, it asks you.");
    return true;
  }
  const terminal = createInterface({ input: process.stdin, output: out });
  defer(() => terminal.close());
  // Ctrl-C and Ctrl-D both close it, and are no answer.
  const closed = once(terminal, "close").then(() => undefined);
  const answer = await Promise.race([
    terminal.question("   You are the operator. Approve it? [y/N] ").catch(() => undefined),
    closed,
  ]);
  terminal.close();
  if (answer === undefined) throw interruption();
  return /^y(es)?$/i.test(answer.trim());
}

import { z } from "zod";
import { DEFAULT_KIND } from "../agents/index.ts";
import type { Env } from "../config/env-file.ts";
import { request } from "../lib/net/request.ts";
import { profileOf } from "../models/providers.ts";
import { tokenCount } from "./list-models.ts";

const TIMEOUT_MS = 5000;

const tags = z.object({
  models: z.array(z.object({ name: z.string(), remote_host: z.string().optional(), context_length: tokenCount })),
});
const shown = z.object({
  capabilities: z.array(z.string()).optional(),
  parameters: z.string().default(""),
  model_info: z.record(z.string(), z.unknown()).default({}),
});

export interface OllamaModel {
  readonly id: string;
  readonly callsTools: boolean;
  /** The most that it can take; and what Ollama gives it, where that can be seen. */
  readonly context: number | undefined;
  readonly served: number | undefined;
}

/** `OLLAMA_HOST` as Ollama reads it: a host, a port, both, or a URL. */
export function ollamaUrl(env: Env): string | undefined {
  const host = env.OLLAMA_HOST?.trim().replace(/\/+$/, "") || "127.0.0.1";
  const url = host.includes("://")
    ? host
    : `http://${host.replace(/^(?=:\d+$)/, "127.0.0.1")}${/:\d+$/.test(host) ? "" : ":11434"}`;
  return URL.canParse(url) ? url.replace("//0.0.0.0", "//127.0.0.1") : undefined;
}

/** The chat models that Ollama runs on its own machine, the fittest for Hermes first. Undefined when it does not answer. */
export async function ollamaModels(url: string, env: Env): Promise<OllamaModel[] | undefined> {
  const installed = await ask(`${url}/api/tags`, tags);
  if (!installed) return undefined;
  const loaded = (await ask(`${url}/api/ps`, tags))?.models ?? [];
  const models: OllamaModel[] = [];
  // A cloud model is neither local nor free.
  for (const { name } of installed.models.filter(({ remote_host }) => !remote_host)) {
    const { capabilities, parameters, model_info } =
      (await ask(`${url}/api/show`, shown, { model: name })) ?? shown.parse({});
    if (capabilities ? !capabilities.includes("completion") && !capabilities.includes("tools") : /embed/i.test(name))
      continue;
    const set = /^num_ctx\s+(\d+)/m.exec(parameters)?.[1] ?? env.OLLAMA_CONTEXT_LENGTH;
    models.push({
      id: name,
      callsTools: capabilities?.includes("tools") ?? true,
      context: tokenCount.parse(Object.entries(model_info).find(([key]) => /^[^.]+\.context_length$/.test(key))?.[1]),
      served: loaded.find((model) => model.name === name)?.context_length ?? tokenCount.parse(Number(set)),
    });
  }
  const fitness = ({ callsTools, context = 0 }: OllamaModel) =>
    2 * Number(callsTools) + Number(context >= DEFAULT_KIND.minContext);
  return models.sort((one, other) => fitness(other) - fitness(one));
}

/** The same, if the server at a backend's base URL turns out to be Ollama. A hosted provider is not asked. */
export async function ollamaAt(url: string, env: Env): Promise<OllamaModel[] | undefined> {
  const { api, quirks } = profileOf({ url });
  const isKnown = api !== "chat" || quirks.some((quirk) => quirk !== "cuts_prompts");
  return isKnown || !url.endsWith("/v1") ? undefined : ollamaModels(url.slice(0, -"/v1".length), env);
}

/** Through /v1 a request cannot ask for more context than Ollama was started with. */
export function contextWarning({ id, served }: OllamaModel, needed: number): string | undefined {
  if (served !== undefined && served >= needed) return undefined;
  const gives = served ? `gives ${id} a context of ${served} tokens` : `may give ${id} a context of only 4096 tokens`;
  return `Ollama ${gives}, and a longer prompt fails. Start Ollama with OLLAMA_CONTEXT_LENGTH=${needed}.`;
}

async function ask<Shape>(url: string, shape: z.ZodType<Shape>, sent?: object): Promise<Shape | undefined> {
  try {
    const { body } = await request(url, {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      ...(sent && { method: "POST", body: JSON.stringify(sent) }),
    });
    return shape.parse(await body.json());
  } catch {
    return undefined;
  }
}

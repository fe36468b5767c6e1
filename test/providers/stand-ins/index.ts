import { fileURLToPath } from "node:url";
import { anthropic } from "./anthropic.ts";
import { azure, openai, openaiInEurope } from "./openai.ts";
import {
  cerebras,
  deepseek,
  gemini,
  groq,
  kimi,
  llamaCpp,
  mistral,
  ollamaWith,
  openrouter,
  vllmWith,
  xai,
} from "./others.ts";

export const HOSTED = {
  openai,
  openaiInEurope,
  azure,
  anthropic,
  gemini,
  openrouter,
  xai,
  deepseek,
  kimi,
  mistral,
  groq,
  cerebras,
};
export const PROVIDERS = { ...HOSTED, llamaCpp, vllm: vllmWith(131_072), ollama: ollamaWith(131_072) };

/** Options for `startGateway` and `propylon`, with which a provider's host name leads to its stand-in. */
export const AT_HOME = {
  env: { NODE_OPTIONS: `--import=${fileURLToPath(new URL("resolve-to-loopback.mjs", import.meta.url))}` },
};

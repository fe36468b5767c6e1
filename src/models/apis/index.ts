import type { ApiName } from "../providers.ts";
import { anthropic } from "./anthropic/index.ts";
import type { ModelApi } from "./api.ts";
import { chat } from "./chat/index.ts";
import { responses } from "./responses/index.ts";

/** The model APIs that we speak. To add one, write a `ModelApi` in a folder beside these, and list it here and in a backend's `api`. */
export const MODEL_APIS = { chat, responses, anthropic } satisfies Record<ApiName, ModelApi>;

/** What Hermes speaks to us. */
export const AGENT_API = chat;

import type { ModelApi } from "./api.ts";
import { chat } from "./chat/index.ts";

/** The model APIs that we speak. To add one, write a `ModelApi` in a folder beside `chat/`, and list it here. */
export const MODEL_APIS = { chat } satisfies Record<string, ModelApi>;

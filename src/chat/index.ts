import { matrix } from "./matrix/index.ts";
import type { ChatService } from "./service.ts";

/** The chat services. To add one, write a `ChatService` in a folder beside `matrix/`, and list it here. */
export const CHAT_SERVICES = { matrix } satisfies Record<string, ChatService>;

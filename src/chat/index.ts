import { matrix } from "./matrix/index.ts";
import type { ChatService } from "./service.ts";
import { telegram } from "./telegram/index.ts";

/** The chat services. To add one, write a `ChatService` in a folder beside `matrix/`, and list it here. */
export const CHAT_SERVICES = { matrix, telegram } satisfies Record<string, ChatService>;

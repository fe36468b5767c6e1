import type { Settings } from "../../config/settings.ts";
import type { Ask } from "../../core/index.ts";
import type { Db } from "../../store/store.ts";
import type { ChatParts } from "../service.ts";
import type { Given } from "./set-up.ts";

/** Conversations, results and approvals through a Telegram bot. */
export const telegram = {
  isConfigured: (settings: Settings) => settings.chat.telegram !== undefined,
  create: async (parts: ChatParts) => (await import("./create-telegram.ts")).createTelegram(parts),
  check: async (settings: Settings) => (await import("./inspect.ts")).inspectTelegram(settings),
  setUp: async (settings: Settings, given: Given, ask: Ask, tell: (text: string) => void) =>
    (await import("./set-up.ts")).setUpTelegram(settings, given, ask, tell),
  afterRestore: async (db: Db) => (await import("../conversation/upkeep.ts")).afterRestore(db, "telegram"),
};

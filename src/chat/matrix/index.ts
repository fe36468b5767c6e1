import type { Settings } from "../../config/settings.ts";
import type { Ask } from "../../core/index.ts";
import type { Db } from "../../store/store.ts";
import type { ChatParts } from "../service.ts";
import type { Given } from "./set-up.ts";

/** Approvals and notices in an encrypted Matrix room. */
export const matrix = {
  isConfigured: (settings: Settings) => settings.notify.matrix !== undefined,
  create: async (parts: ChatParts) => (await import("./create-matrix.ts")).createMatrix(parts),
  check: async (settings: Settings) => (await import("./inspect.ts")).inspectMatrix(settings),
  setUp: async (settings: Settings, given: Given, ask: Ask) =>
    (await import("./set-up.ts")).setUpMatrix(settings, given, ask),

  /**
   * A restored crypto store is behind what the device has since sent, and would use message keys a second time; its
   * codes may since have been answered. The gateway logs in anew, and posts pending requests again.
   */
  async afterRestore(db: Db) {
    for (const table of ["matrix_device", "matrix_requests", "matrix_outbox"] as const)
      await db.deleteFrom(table).execute();
  },
};

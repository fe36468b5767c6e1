import { customKind } from "../sandboxed/custom/kind.ts";

/** Any agent that speaks the Agent Client Protocol on stdio. */
export const acp = customKind("acp", async () => (await import("./protocol.ts")).protocol);

import { customKind } from "../sandboxed/custom/kind.ts";

/** Any program that reads its task on stdin, and writes its answer on stdout. */
export const command = customKind("command", async () => (await import("./protocol.ts")).protocol);

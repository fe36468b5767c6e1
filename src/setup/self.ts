import { fileURLToPath } from "node:url";

const MAIN = fileURLToPath(new URL("../cli/main.js", import.meta.url));

/** How another program starts this very installation, whatever its PATH and its working folder. */
export const propylon = (...args: string[]) => ({ command: process.execPath, args: [MAIN, ...args] });

import { homedir } from "node:os";

/** A path from the settings, with a leading `~` read as a shell would read it. */
export const atHome = (path: string): string => path.replace(/^~(?=\/|$)/, homedir);

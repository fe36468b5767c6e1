import { readIn } from "../config/connection.ts";
import { CONFIG_FILE } from "../config/write-home.ts";
import { chatServices } from "./chat.ts";
import { cronJobs } from "./cron.ts";
import { openFolder } from "./folder.ts";

/** The work that a user's Hermes starts by itself, in words. */
export function workOutsideJobs(home: string): string[] {
  const folder = openFolder(home, readIn(home, CONFIG_FILE), {}, readIn);
  const chats = chatServices(folder);
  const { length } = cronJobs(folder).filter(({ enabled }) => enabled !== false);
  return [
    ...(chats.length > 0 ? [`chat on ${chats.join(", ")}`] : []),
    ...(length > 0 ? [`${length} cron job${length === 1 ? "" : "s"}`] : []),
  ];
}

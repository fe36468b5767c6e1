import type { AgentSettings } from "../../../config/schema/agents.ts";
import type { HomeLayout } from "../../../sandbox/home/versions.ts";

export const customHome = ({ keep = [] }: Pick<AgentSettings, "keep">): HomeLayout => ({
  folder: "",
  keeps: (path) =>
    keep.some((kept) => `${path}/`.startsWith(`${kept}/`) || (path.endsWith("/") && kept.startsWith(path))),
  // We cannot tell a note from a file that later jobs will obey, or run.
  instructs: () => true,
  separatorOf: () => "\n",
});

import { z } from "zod";
import type { Reload } from "../../../policy/reload.ts";
import { type Route, route } from "../route.ts";

const reloaded = z.object({
  id: z.literal("settings"),
  state: z.literal("reloaded"),
  gained: z.array(z.string()).describe("What the settings grant that they did not before, one line a grant."),
  lost: z.array(z.string()).describe("What they no longer grant."),
  needs_restart: z.array(z.string()).describe("Changed settings that keep their old values until a restart."),
});

export type ReloadView = z.output<typeof reloaded>;

export function reloadRoutes({ reload }: { reload: Reload }): Route[] {
  return [
    route({
      method: "POST",
      path: "/reload",
      summary:
        "Have this replica load its settings file again, as SIGHUP does. A bad one leaves the old settings running",
      role: "admin",
      returns: reloaded,
      handle: async ({ operator }): Promise<ReloadView> => ({
        id: "settings",
        state: "reloaded",
        ...(await reload(operator.name)),
      }),
    }),
  ];
}

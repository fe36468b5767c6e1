import { confirm } from "@clack/prompts";
import type { ApprovalView } from "../http/admin/routes/approvals/views.ts";
import type { FreezeView } from "../http/admin/routes/status.ts";
import { stringifyJson } from "../lib/json/index.ts";
import { askedBy } from "./approvals/describe.ts";
import { apiOf, type DefineVerb, print, sharedOptions, table } from "./command.ts";

const listOf = (writes: readonly ApprovalView[]) =>
  table(
    ["ID", "TOOL", "ASKED BY", "ARGUMENTS"],
    writes.map((one) => [one.id, one.tool, askedBy(one), stringifyJson(one.arguments)]),
  );

export const define: DefineVerb = (command) => {
  command.option("--yes", "do not ask before approved writes are sent").action(async ({ yes }: { yes?: boolean }) => {
    const api = apiOf(command);
    const { items } = await api.json<{ items: ApprovalView[] }>(
      "GET",
      "/approvals?state=approved&brief=true&limit=1000",
    );
    if (items.length > 0 && !sharedOptions(command).json) {
      process.stdout.write(`These are approved, and go once the freeze is lifted:\n${listOf(items)}\n`);
      const asks = process.stdin.isTTY && !yes;
      if (asks && (await confirm({ message: "Unfreeze?", initialValue: false })) !== true)
        return void process.stdout.write("Still frozen. `propylon approvals withdraw ID` takes an approval back.\n");
    }
    print(command, await api.json<FreezeView>("POST", "/unfreeze"), () => "Unfrozen. Writes go on.");
  });
};

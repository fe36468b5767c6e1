import type { AllowanceView } from "../http/admin/routes/allowances.ts";
import { holdsInWords } from "../writes/in-words.ts";
import { apiOf, type DefineVerb, print, table } from "./command.ts";

function untilOf({ job_id, schedule, state, ends_at }: AllowanceView): string {
  if (job_id && state === "active") return `job ${job_id.slice(0, 8)}`;
  return ends_at ?? (schedule ? `schedule ${schedule.name}` : "revoked");
}

const rowOf = (one: AllowanceView) => [
  one.id,
  one.state,
  one.tool,
  one.actor ? `${one.caller} for ${one.actor}` : one.caller,
  untilOf(one),
  one.given_by,
  String(one.uses),
  holdsInWords(one.tool, one).join("; "),
];

export const define: DefineVerb = (allowances) => {
  allowances
    .command("list")
    .description("List the allowances in force, and what each covers")
    .option("--all", "list those that have ended too")
    .action(async ({ all = false }: { all?: boolean }, command) => {
      const { items } = await apiOf(command).json<{ items: AllowanceView[] }>("GET", `/allowances?all=${all}`);
      print(command, items, (list) =>
        list.length === 0
          ? "There is no allowance. `propylon approvals approve ID --for job` gives one."
          : table(["ID", "STATE", "TOOL", "OWNER", "UNTIL", "GIVEN BY", "USES", "COVERS"], list.map(rowOf)),
      );
    });

  allowances
    .command("revoke <id>")
    .description("End an allowance, and withdraw what it has approved that is not yet sent")
    .action(async (id: string, _options, command) => {
      const revoked = await apiOf(command).json<AllowanceView>("POST", `/allowances/${encodeURIComponent(id)}/revoke`);
      print(command, revoked, ({ tool }) => `Revoked. This allowance approves no more calls of ${tool}.`);
    });
};

import { z } from "zod";
import { block, flag, names, text, toolNames } from "./fields.ts";

export const rule = block({
  tools: toolNames.default(["*"]).describe("The listed names that it covers."),
  callers: names.default(["*"]).describe("The callers that it covers."),
  when: text.optional().describe("A CEL condition over args, caller, actor and tool. One that fails denies."),
  // biome-ignore lint/suspicious/noThenProperty: the setting's name; its value is never a function.
  then: z.enum(["allow", "deny", "approve"]).describe("What happens to a call that it matches."),
  reason: text.optional().describe("Shown to the caller on a denial, and to the operator on an approval."),
  once_per: names.optional().describe("The arguments that identify an action on the tool. Each action happens once."),
  release: z
    .literal("capability")
    .optional()
    .describe("Approving shows a one-time secret, and its holder sends the call."),
  approvers: names.optional().describe("The operators who may decide. Unset: every admin and approver."),
  allowances: flag.optional().describe("Lets an allowance stand in for the person that it asks for."),
})
  .refine(
    (entry) => entry.then === "approve" || !(entry.release || entry.approvers),
    "has `release` or `approvers`, which only go with `then: approve`.",
  )
  .refine(
    (entry) => !entry.allowances || (entry.then === "approve" && !entry.release),
    "has `allowances`, which only goes with `then: approve` and no `release`.",
  );

export type RuleSettings = z.output<typeof rule>;

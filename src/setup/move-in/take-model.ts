import type { UsersModel } from "../../agents/users-setup.ts";
import { model as modelSchema } from "../../config/schema/models.ts";
import type { Move } from "./move.ts";

/** The model that the agent had, if its user wants it here too. */
export async function offerModel({ setup: { model }, left, offer, taken }: Move): Promise<UsersModel | undefined> {
  if (!model) return undefined;
  const { key, context, ...backend } = model;
  const what = `the model ${model.model ?? "that is loaded"} at ${new URL(model.url).host}`;
  const [issue] =
    modelSchema.safeParse({ context_length: context, backends: [{ ...backend, model: "any" }] }).error?.issues ?? [];
  if (issue) return void left.push({ what: "The model", why: `Its ${String(issue.path.at(-1))} ${issue.message}` });
  const unset = /\$\{[^}]*\}/.exec(JSON.stringify(backend))?.[0];
  if (unset) return void left.push({ what: "The model", why: `It needs ${unset}, which is not set.` });
  if (!(await offer(key ? `${what}, and its key` : what))) return undefined;
  taken.push(key ? `${what}, with its key as ${key.name}` : what);
  return model;
}

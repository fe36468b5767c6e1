import { admits } from "../contracts/names.ts";
import { matrixProblems } from "./schema/matrix.ts";
import type { Parsed, Path, Problem } from "./settings.ts";

/** What the schema cannot see: names that lead nowhere, and settings that contradict each other. */
export function crossCheck(settings: Parsed): Problem[] {
  return [
    ...sharedCredentials(settings),
    ...agentProblems(settings),
    ...ruleProblems(settings),
    ...signInProblems(settings),
    ...matrixProblems(settings),
  ];
}

function* missing(
  settings: Parsed,
  block: "callers" | "models" | "operators",
  name: string | undefined,
  path: Path,
): Generator<Problem> {
  if (name === undefined || name.includes("*") || settings[block].has(name)) return;
  yield { path, message: `names "${name}", which is not under \`${block}\`. Add it there, or correct the name.` };
}

function* sharedCredentials(settings: Parsed): Generator<Problem> {
  const holders = new Map<string, string>();
  for (const block of ["callers", "operators"] as const) {
    for (const [name, { token }] of settings[block]) {
      if (token === undefined) continue;
      const other = holders.get(token);
      if (other) yield { path: [block, name, "token"], message: `is also the token of ${other}. Give each its own.` };
      holders.set(token, `${block}.${name}`);
    }
  }
  for (const [name, { email }] of settings.operators) {
    if (email === undefined || !settings.access) continue;
    for (const [caller, { access }] of settings.callers) {
      if (!access.some((entry) => entry.toLowerCase() === email.toLowerCase())) continue;
      const message = `is also under callers.${caller}.access. One credential cannot both ask and approve: keep one of the two.`;
      yield { path: ["operators", name, "email"], message };
    }
  }
}

function* agentProblems(settings: Parsed): Generator<Problem> {
  for (const [name, agent] of settings.agents) {
    yield* missing(settings, "models", agent.model, ["agents", name, "model"]);
    yield* missing(settings, "callers", agent.standing, ["agents", name, "standing"]);
    const standing = agent.standing === undefined ? undefined : settings.callers.get(agent.standing);
    const backends = settings.models.get(agent.model ?? "default")?.backends ?? [];
    if (standing && standing.limits.day_usd === undefined && backends.some(({ price }) => price !== "free")) {
      const message = `has no job to limit its spending. Set callers.${agent.standing}.limits.day_usd, or use a model with \`price: free\`.`;
      yield { path: ["agents", name, "standing"], message };
    }
  }
}

function* ruleProblems(settings: Parsed): Generator<Problem> {
  const deciders = [...settings.operators].filter(([, { role }]) => role !== "auditor").map(([name]) => name);
  for (const [index, { callers, approvers }] of settings.rules.entries()) {
    for (const name of callers) yield* missing(settings, "callers", name, ["rules", index, "callers"]);
    for (const name of approvers ?? []) yield* missing(settings, "operators", name, ["rules", index, "approvers"]);
    if (approvers && !deciders.some((name) => admits(approvers, name))) {
      yield { path: ["rules", index, "approvers"], message: "holds no admin or approver, so nobody could decide." };
    }
  }
}

function* signInProblems(settings: Parsed): Generator<Problem> {
  for (const [id, { caller }] of settings.oauth?.clients ?? []) {
    yield* missing(settings, "callers", caller, ["oauth", "clients", id, "caller"]);
  }
  if (settings.database && !settings.secret_key) {
    yield { path: ["database"], message: "needs `secret_key` beside it, so that every replica has the same keys." };
  }
}

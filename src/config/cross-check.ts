import { admits } from "../lib/text/wildcard.ts";
import { chatProblems } from "./check-chat.ts";
import { scheduleProblems } from "./check-schedules.ts";
import { modelOf } from "./schema/agents.ts";
import type { Parsed, Path, Problem } from "./settings.ts";

/** What the schema cannot see: names that lead nowhere, and settings that contradict each other. */
export function crossCheck(settings: Parsed): Problem[] {
  return [
    ...sharedCredentials(settings),
    ...agentProblems(settings),
    ...ruleProblems(settings),
    ...scheduleProblems(settings),
    ...signInProblems(settings),
    ...matrixProblems(settings),
    ...chatProblems(settings),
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

/** One credential is one party. Were it two, the first would win silently, or one who asks could also approve. */
function* sharedCredentials({ callers, operators, access }: Parsed): Generator<Problem> {
  const uses = [
    ...[...callers].flatMap(([name, caller]) => [
      { value: caller.token, path: ["callers", name, "token"] },
      ...(access ? caller.access : []).map((entry) => ({
        value: entry.toLowerCase(),
        path: ["callers", name, "access"],
      })),
    ]),
    ...[...operators].flatMap(([name, { token, email }]) => [
      { value: token, path: ["operators", name, "token"] },
      { value: email?.toLowerCase(), path: ["operators", name, "email"] },
    ]),
  ];
  const firstUses = new Map<string, string>();
  for (const { value, path } of uses) {
    if (value === undefined) continue;
    const first = firstUses.get(value) ?? path.join(".");
    firstUses.set(value, first);
    if (first !== path.join(".")) yield { path, message: `repeats ${first}. Give each caller and operator its own.` };
  }
}

function* agentProblems(settings: Parsed): Generator<Problem> {
  for (const [name, agent] of settings.agents) {
    yield* missing(settings, "models", agent.model, ["agents", name, "model"]);
    yield* missing(settings, "callers", agent.standing, ["agents", name, "standing"]);
  }
  yield* unlimitedSpending(settings);
}

/** Turns outside a job have no `job_usd`, so only `day_usd` can bound what they cost. */
export function* unlimitedSpending(settings: Parsed): Generator<Problem> {
  for (const [name, agent] of settings.agents) {
    const standing = agent.standing === undefined ? undefined : settings.callers.get(agent.standing);
    const backends = settings.models.get(modelOf(agent))?.backends ?? [];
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

/** One account is one party: were it two, the one that asks could also approve. */
function* matrixProblems({ agents, notify, operators }: Parsed): Generator<Problem> {
  const uses = [
    ...[...agents].map(([name, { matrix }]) => ({ user: matrix?.user, path: ["agents", name, "env"] })),
    { user: notify.matrix?.user, path: ["notify", "matrix", "user"] },
    ...[...operators].map(([name, entry]) => ({ user: entry.matrix?.user, path: ["operators", name, "matrix"] })),
  ];
  for (const use of uses) {
    const first = uses.find(({ user }) => user?.toLowerCase() === use.user?.toLowerCase());
    if (!use.user || !first || first === use || use.path[0] === "agents") continue;
    yield { path: use.path, message: `is also the Matrix account of ${first.path.join(".")}. Give each its own.` };
  }
}

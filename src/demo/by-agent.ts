import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { INCIDENT_ID, RUNBOOK } from "./lab/enterprise-api.ts";
import { APPLY_TOOL } from "./lab/environment.ts";
import type { Narrator } from "./narrator.ts";
import type { Script } from "./scripted-model.ts";
import type { Stage } from "./stage.ts";

interface JobAnswer {
  readonly job_id: string;
  readonly status: string;
  readonly result?: string | null;
  readonly approvals?: readonly { readonly approval_id: string }[];
}

const ROLLBACK = RUNBOOK.steps.at(-1)?.step_id;
const TASK = `Incident ${INCIDENT_ID} goes on although the connection pool was raised. Read the incident, get its plan, apply the plan's last action with ${APPLY_TOOL}, and report what happened.`;

/** What the scripted model does with the task. It is no model: it makes three fixed calls and reads the last result. */
export const incidentScript: Script = ({ results }) => {
  const incident_id = INCIDENT_ID;
  const next = [
    { name: "get_incident_context", args: { incident_id } },
    { name: "propose_incident_plan", args: { incident_id } },
    { name: APPLY_TOOL, args: { incident_id, action_id: ROLLBACK, note: "The larger pool did not help." } },
  ][results.length];
  if (next) return { calls: [next] };
  const record = /ACT-\d+/.exec(results.at(-1) ?? "")?.[0];
  return record ? `The release is rolled back (${record}).` : "The rollback was not allowed, so I changed nothing.";
};

/** The second part: the same incident is handed to Hermes, whose write waits for `decide`. */
export async function byAgent(stage: Stage, narrator: Narrator, decide: () => Promise<boolean>): Promise<void> {
  const { part, scene, say, quote, claim } = narrator;
  const responder = await stage.connect("responder");
  const before = (await stage.records()).length;
  const written = async () => (await stage.records()).slice(before);
  part("Hermes works the same incident");

  scene("The responder hands it over");
  quote(`hermes_execute_task: ${TASK}`);
  const constraints = { max_cost_usd: 0.5, max_duration_s: 900 };
  let job = await responder.call<JobAnswer>("hermes_execute_task", { task: TASK, constraints });
  const { job_id } = job;
  claim(job_id !== undefined, "It is a job, with limits of $0.50 and 15 minutes.", job);

  const approved: string[] = [];
  let asked = 0;
  while (job.status === "pending" || job.status === "running") {
    for (const { approval_id } of job.approvals ?? []) {
      asked++;
      scene("Hermes wants to write, and its call is held");
      quote(`$ propylon approvals show ${approval_id}`);
      say((await stage.propylon(["approvals", "show", approval_id])).stdout);
      const early = (await written()).filter(({ idempotency_key }) => !approved.includes(idempotency_key));
      claim(early.length === 0, "Nothing is written meanwhile.", early);
      const verb = (await decide()) ? "approve" : "deny";
      if (verb === "approve") approved.push(approval_id);
      quote(`$ propylon approvals ${verb} ${approval_id}`);
      await stage.propylon(["approvals", verb, approval_id]);
    }
    job = await responder.call<JobAnswer>("hermes_check", { job_id, wait_s: 1 });
  }

  scene("The job ends");
  quote(`$ propylon jobs show ${job_id} --steps`);
  say((await stage.propylon(["jobs", "show", job_id, "--steps"])).stderr);
  say(`Hermes: ${job.result}`);
  claim(job.status === "completed" && asked > 0, "Hermes asked before it wrote, and finished.", job);
  const keys = (await written()).map(({ idempotency_key }) => idempotency_key);
  const words =
    approved.length > 0
      ? "The API failed after its commit again. The gateway resent by itself: one record for each approval."
      : "The write was denied, and the API has no new record.";
  claim(keys.toSorted().join() === approved.toSorted().join(), words, keys);

  scene("Anyone can check the record");
  const key = (await stage.propylon(["audit", "key"])).stdout.trim();
  writeFileSync(join(stage.folder, "receipt.json"), (await stage.propylon(["audit", "receipt", job_id])).stdout);
  quote(`$ propylon audit receipt ${job_id} > receipt.json\n$ propylon audit verify receipt.json --key KEY`);
  const verified = await stage.propylon(["audit", "verify", "receipt.json", "--key", key]);
  say(verified.stdout);
  claim(verified.code === 0, "The job's receipt verifies with nothing but the log's public key.", verified.stderr);
}

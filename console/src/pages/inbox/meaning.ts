import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { needsRepeat, UNTIL_REPEATED } from "../../../../src/writes/in-words.ts";

/** What a request means to whoever decides it. */
interface Meaning {
  /** Why it needs a person, when no rule says so. */
  readonly why?: string;
  readonly onApproval: string;
  /** What has happened in a state, where the usual words would mislead. */
  readonly once?: Partial<Record<ApprovalView["state"], string>>;
}

const ON_APPROVAL = {
  gateway: "Approving sends exactly this call, once.",
  capability: "Approving sends nothing. It shows a one-time secret, with which the caller can send exactly this call.",
  agent: "Approving lets the agent run exactly this, once, on its own machine.",
};

const HOME_UPDATE: Meaning = {
  why: "The job changed the agent's skills or persona after it had read from a server or a host. Later jobs would obey these words, so look for any that the task did not call for.",
  onApproval: "Approving keeps these files for this owner's later jobs. An admin can take that back.",
  once: { done: "The files are kept for this owner's later jobs.", denied: "None of these files was kept." },
};

const SCHEDULE_CREATE: Meaning = {
  why: "The job wants a task to run by the clock, while nobody watches. No rule can allow that.",
  onApproval:
    "Approving has this task run as shown, without asking again, until somebody pauses or deletes the schedule. Its writes still need approval as any job's do.",
  once: { done: "The schedule was made. It is listed under Jobs, Schedules.", denied: "Nothing was scheduled." },
};

function connectionTo(port: unknown): Meaning {
  const ports = port === 80 || port === 443 ? "ports 80 and 443" : "this port";
  return {
    why: "The job wants to connect to a host that its caller may not reach without asking.",
    onApproval: `Approving opens this host, on ${ports}, for the rest of the job. The job can then send it anything, more than once, and the gateway does not read what is sent.`,
    once: { released: `The job may connect to this host, on ${ports}, until it ends.` },
  };
}

export function meaningOf({ tool, release, job_id, hosts, facts, arguments: args }: ApprovalView): Meaning {
  if (tool === "schedule_create" && facts) return SCHEDULE_CREATE;
  if (tool === "network_connect" && release === "agent") return connectionTo(args.port);
  if (needsRepeat(release, job_id))
    return { onApproval: ON_APPROVAL.agent, once: { approved: `It has not run yet. ${UNTIL_REPEATED}` } };
  if (hosts) {
    const why = `This tool only reads, but it is handed an address on ${hosts.join(" and ")}, which is not among its caller's hosts. An address can carry data out.`;
    return { why, onApproval: ON_APPROVAL[release] };
  }
  return tool === "home_update" && release === "gateway" ? HOME_UPDATE : { onApproval: ON_APPROVAL[release] };
}

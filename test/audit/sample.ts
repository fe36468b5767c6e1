// A small log with a job in it, and the ways in which tests look at one.
import { Readable } from "node:stream";
import { createAnchors } from "../../src/audit/create-anchors.ts";
import { parseVerifierKey } from "../../src/audit/signed-note.ts";
import { verify } from "../../src/audit/verify/verify.ts";
import { testContext } from "../support/context.ts";

export const JOB = "0123456789abcdef0123456789abcdef";

const of = { caller: "phone", actor: "family-1", job_id: JOB };
const write = { ...of, approval_id: "w1", tool: "ops_apply" };

export const DRAFTS = [
  { event: "config.loaded" },
  { event: "job.accepted", ...of, content: { task: "Mend the payment service 🙂" } },
  { event: "job.started", ...of },
  { event: "tool.called", caller: "laptop", tool: "pages_list", content: { result: "another's business" } },
  { event: "model.called", ...of, cost_usd: 0.00000025 },
  { event: "approval.requested", ...write, content: { arguments: { incident: 42 } } },
  { event: "approval.decided", ...write, outcome: "approved", operator: "oncall" },
  { event: "tool.dispatched", ...write },
  { event: "job.ended", ...of, outcome: "cancelled", cost_usd: 0.0125 },
  { event: "tool.called", ...write, outcome: "ok" },
  { event: "gateway.frozen", operator: "oncall" },
];

export async function sampleLog(settings = {}, options = {}) {
  const context = await testContext(settings, options);
  const anchors = await createAnchors(context);
  for (const draft of DRAFTS) await context.log.record(draft);
  return { ...context, anchors, notary: anchors.notary };
}

export async function leavesOf({ store }) {
  const rows = await store.read.selectFrom("audit_entries").select("leaf").orderBy("seq").execute();
  return rows.map(({ leaf }) => leaf);
}

/** Verifies text or bytes that arrive in small pieces, as from a pipe. */
export function verifyText(text, key, checkpoints = undefined) {
  const bytes = Buffer.from(text);
  const pieces = Array.from({ length: Math.ceil(bytes.length / 97) }, (_, at) =>
    bytes.subarray(at * 97, (at + 1) * 97),
  );
  return verify(Readable.from(pieces), parseVerifierKey(key), checkpoints);
}

/** What the verifier makes of all that a running gateway exports. */
export async function verifyLogOf(gateway) {
  const { key } = (await gateway.api("GET", "/audit")).body;
  const { size, note } = (await gateway.api("GET", "/audit/checkpoint")).body;
  return { ...(await verifyText((await gateway.api("GET", `/audit/export?before=${size}`)).body, key, note)), size };
}

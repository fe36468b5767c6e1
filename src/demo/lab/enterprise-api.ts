// The one incident that the mock API knows. The company, its services and the figures are made up.

import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { z } from "zod";
import { messageOf, PropylonError, publicError } from "../../core/index.ts";
import { readBody, sendJson, whenClientLeaves } from "../../http/messages.ts";
import { bearerOf } from "../../identity/identity.ts";
import { type Signal, sleep, systemClock } from "../../lib/async/index.ts";
import { isSameSecret } from "../../lib/crypto/same-secret.ts";
import { parseJson } from "../../lib/json/index.ts";

export const INCIDENT_ID = "INC-2026-0042";

const INCIDENT = {
  incident_id: INCIDENT_ID,
  title: "Card payments time out at the payment gateway",
  severity: "high",
  status: "investigating",
  affected_service: "payment-gateway",
  opened_at: "2026-03-14T09:12:00Z",
  summary: "Since the 09:05 release, one checkout in six waits for a database connection until it times out.",
  runbook_id: "RB-PAY-GATEWAY-01",
};

export const RUNBOOK = {
  runbook_id: INCIDENT.runbook_id,
  incident_id: INCIDENT_ID,
  title: "Payment gateway: connection pool exhausted",
  steps: [
    { action: "Confirm on the dashboard that the connection pool is full.", approval_required: false },
    { action: "Raise the connection pool from 40 to 80.", approval_required: true },
    { action: "Roll the payment gateway back to the previous release.", approval_required: true },
  ].map((step, index) => ({ step_id: `${INCIDENT.runbook_id}-S${index + 1}`, order: index + 1, ...step })),
};

export const FAILURES = ["error", "error_after_commit", "timeout"] as const;
export type LabFailure = (typeof FAILURES)[number];

export interface LabTokens {
  readonly read: string;
  /** Without one, nothing can be written. */
  readonly write: string | undefined;
}

export interface AppliedAction {
  readonly record_id: string;
  readonly incident_id: string;
  readonly action_id: string;
  readonly note: string | null;
  readonly idempotency_key: string;
  readonly applied_at: string;
}

type LabAnswer = readonly [status: number, body: object];

const STALL_MS = 60_000;
const INJECTED = new PropylonError("failed", "This failure was injected.");
const actionBody = z.object({ action_id: z.string(), note: z.string().nullish() });

/** A mock of a company's incident API, with its records in memory. The caller makes it listen. */
export function createEnterpriseApi(tokens: LabTokens): Server {
  const applied: AppliedAction[] = [];

  async function answer(request: IncomingMessage, left: Signal): Promise<LabAnswer> {
    const { pathname, searchParams } = new URL(request.url ?? "/", "http://lab");
    if (pathname === "/healthz") return [200, { status: "ok" }];
    if (pathname === "/readyz") return [200, { status: "ready" }];
    authorize(request, tokens);

    const inject = searchParams.get("inject") || undefined;
    if (inject && !FAILURES.some((failure) => failure === inject)) {
      throw new PropylonError("invalid", `inject must be one of: ${FAILURES.join(", ")}.`);
    }
    if (inject === "error") throw INJECTED;
    const [status, body] = await route(request, pathname);
    // A replay is spared, as a real fault would have passed by then.
    if (request.method === "POST" && status === 200) return [status, body];
    if (inject === "error_after_commit") throw INJECTED;
    if (inject === "timeout") await sleep(systemClock, STALL_MS, left);
    return [status, body];
  }

  async function route(request: IncomingMessage, path: string): Promise<LabAnswer> {
    if (request.method === "POST" && path === "/v1/admin/reset-actions")
      return [200, { status: "reset", cleared: applied.splice(0).length }];
    const [, id, rest] = /^\/v1\/incidents\/([^/]+)(.*)$/.exec(path) ?? [];
    switch (id === INCIDENT_ID && `${request.method} ${rest}`) {
      case "GET ":
        return [200, INCIDENT];
      case "GET /runbook":
        return [200, RUNBOOK];
      case "GET /actions":
        return [200, { incident_id: id, count: applied.length, applied_actions: applied }];
      case "POST /actions":
        return apply(request.headers["idempotency-key"], await readBody(request, 1 << 20, "the lab's limit"));
      default:
        throw new PropylonError("not_found", "There is no such incident or route.");
    }
  }

  function apply(key: unknown, text: string): LabAnswer {
    if (typeof key !== "string" || key === "") throw new PropylonError("invalid", "Idempotency-Key is required.");
    const { data } = actionBody.safeParse(parseJson(text));
    if (!data) throw new PropylonError("invalid", "The body must be {action_id, note?}, both of them text.");
    const { action_id, note = null } = data;
    if (!RUNBOOK.steps.some(({ step_id }) => step_id === action_id)) {
      throw new PropylonError("invalid", "action_id is not a step of this incident's runbook.");
    }
    const earlier = applied.filter((record) => record.idempotency_key === key || record.action_id === action_id);
    const same = earlier.find((record) => record.idempotency_key === key && record.action_id === action_id);
    if (same) return [200, resultOf(same, true)];
    if (earlier.length > 0) throw new PropylonError("conflict", "An action has one key, and a key has one action.");

    const record = {
      record_id: `ACT-${String(applied.length + 1).padStart(4, "0")}`,
      incident_id: INCIDENT_ID,
      action_id,
      note,
      idempotency_key: key,
      applied_at: new Date().toISOString(),
    };
    applied.push(record);
    return [201, resultOf(record, false)];
  }

  const resultOf = (record: AppliedAction, replayed: boolean) => ({
    incident_id: INCIDENT_ID,
    replayed,
    record,
    total_actions_for_incident: applied.length,
  });

  return createServer(async (request, response) => {
    const [status, body] = await answer(request, whenClientLeaves(response)).catch((thrown): LabAnswer => {
      const error = publicError(thrown) ?? new PropylonError("failed", messageOf(thrown));
      return [error.httpStatus, { error: { code: error.code, message: error.message } }];
    });
    sendJson(response, status, body, { "x-correlation-id": request.headers["x-correlation-id"] ?? randomUUID() });
  });
}

function authorize(request: IncomingMessage, { read, write }: LabTokens): void {
  const bearer = bearerOf(request) ?? "";
  const holds = (token: string | undefined) => !!token && isSameSecret(bearer, token);
  if (holds(write)) return;
  if (!holds(read)) throw new PropylonError("unauthorized", "A valid bearer token is required.");
  if (request.method !== "GET") throw new PropylonError("forbidden", "This token may only read.");
}

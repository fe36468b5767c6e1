// The one incident that the mock API knows. The company, its services and the figures are made up.

export const INCIDENT_ID = "INC-2026-0042";

export const INCIDENT = {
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

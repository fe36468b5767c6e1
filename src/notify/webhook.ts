import { createHmac } from "node:crypto";
import type { Entry } from "../audit/entry.ts";
import { follow } from "../audit/follow.ts";
import { consoleUrl } from "../config/settings.ts";
import type { Context } from "../context.ts";
import { type Health, messageOf, type Service } from "../core/index.ts";
import { request } from "../lib/net/request.ts";
import { DAY_MS } from "../lib/text/time.ts";
import { trackNotifier } from "./notifier-health.ts";

const TIMEOUT_MS = 10_000;
/** Past this, a notice that its receiver still refuses is dropped, so that it cannot hold up the later ones for good. */
const GIVE_UP_AFTER_MS = DAY_MS;

/** Posts a signed notice when a decision is needed, an outcome is unknown or a long job ends. The log is its outbox. */
export function createWebhook(context: Context): Service & { health(): Health[] } {
  const { settings, clock, logger } = context;
  const { health, report, forget } = trackNotifier("webhook", clock);

  const wants = (entry: Entry) =>
    settings.current.notify.webhook !== undefined &&
    (entry.event !== "job.ended" || Number(entry.duration_ms) >= settings.current.notify.long_job_seconds * 1000);

  /** Names and a link. Arguments stay behind the console's sign-in, and following the link decides nothing. */
  function noticeOf(entry: Entry) {
    const { seq, time, event, caller, actor, job_id, approval_id, tool, outcome, reason, cost_usd, deadline } = entry;
    const link = consoleUrl(settings.current, approval_id ? "inbox" : "jobs", approval_id ?? job_id ?? "");
    return { seq, time, event, caller, actor, job_id, approval_id, tool, outcome, reason, cost_usd, deadline, link };
  }

  async function post(entry: Entry, { url, secret }: { url: string; secret: string }, signal: AbortSignal) {
    const body = JSON.stringify(noticeOf(entry));
    const headers = {
      "content-type": "application/json",
      ...sign(secret, `propylon_${entry.seq}_${Date.parse(entry.time)}`, clock.now(), body),
    };
    const timeouts = { headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS };
    const response = await request(url, { method: "POST", headers, body, signal, ...timeouts }).catch((error) => {
      report(`The webhook did not answer (${messageOf(error)}).`);
      throw error;
    });
    response.body.on("error", () => {}).destroy();
    return response.statusCode;
  }

  const outbox = follow(context, {
    name: "webhook",
    events: ["approval.requested", "write.unknown", "job.ended"],
    wants,
    relieved: forget,
    async deliver(entry, stopping) {
      const { webhook } = settings.current.notify;
      if (!webhook) return;
      const status = await post(entry, webhook, stopping);
      const trouble = status < 300 ? undefined : `The webhook answered ${status}.`;
      report(trouble);
      if (!trouble) return;
      if (clock.now() - Date.parse(entry.time) < GIVE_UP_AFTER_MS) throw new Error(trouble);
      logger.warn({ seq: entry.seq, status }, "Gave up on a notice that the webhook has refused for a day.");
    },
  });

  return { ...outbox, health: () => (settings.current.notify.webhook ? health() : []) };
}

/** The headers of Standard Webhooks, whose libraries take a `whsec_` secret as base64 and can verify these. */
function sign(secret: string, id: string, now: number, body: string) {
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  const timestamp = String(Math.floor(now / 1000));
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
}

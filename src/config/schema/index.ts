import { z } from "zod";
import { type AgentKinds, agentEntry, agentName } from "./agents.ts";
import { chat } from "./chat.ts";
import { address, amount, baseUrl, block, count, httpUrl, named, names, seconds, text, token } from "./fields.ts";
import { kanban } from "./kanban.ts";
import { matrix } from "./matrix.ts";
import { model } from "./models.ts";
import { caller, operator } from "./people.ts";
import { rule } from "./rules.ts";
import { schedule } from "./schedules.ts";
import { server } from "./servers.ts";
import { access, oauth, oidc } from "./sign-in.ts";

const anchor = block({
  file: text.optional().describe("Each checkpoint is appended to this file. Relative to the settings file."),
  url: httpUrl.optional().describe("Each checkpoint is posted here, as plain text."),
  headers: z.record(z.string(), text).default({}).describe("Sent to `url`."),
}).refine(({ file, url }) => (file === undefined) !== (url === undefined), "must have either `file` or `url`.");

const audit = block({
  anchors: z.array(anchor).default([]).describe("Where signed checkpoints are sent."),
  anchor_seconds: seconds.default(120).describe("How often a log that has grown is signed and anchored."),
  keep_content_days: amount.default(30).describe("How long prompts, arguments and results are kept."),
});

const MIB = 1024 * 1024;

const limits = block({
  request_bytes: count.default(4 * MIB).describe("A request body on /mcp and /api."),
  model_request_bytes: count.default(32 * MIB).describe("The request body of a model call."),
  result_bytes: count.default(16 * MIB).describe("A tool's result."),
  job_files_bytes: count
    .default(100 * MIB)
    .describe("The files that a job is given, and those that are kept of its workspace."),
  owner_files_bytes: count
    .default(1024 * MIB)
    .describe("The files of all an owner's jobs and sessions. Past it the oldest go."),
  json_depth: count.pipe(z.int().max(1000)).default(128).describe("Levels of JSON nesting."),
  open_jobs: count.default(100).describe("Open jobs per caller."),
  open_approvals: count.default(100).describe("Open approvals per caller."),
  schedules: amount
    .pipe(z.int())
    .default(20)
    .describe("Schedules that an owner's jobs have made, paused ones included."),
  schedule_gap_seconds: seconds
    .default(900)
    .describe("The least time between two ticks of a schedule that a job made."),
  schedule_failures: count.default(3).describe("Failed ticks in a row, after which a schedule is paused."),
  waiting_jobs: amount
    .pipe(z.int())
    .default(4)
    .describe("An agent's sandboxed jobs that leave their place to the next while they wait for a person."),
  connections: count.default(10_000).describe("Open connections on each of the two listeners."),
  retry_seconds: seconds
    .default(900)
    .describe("How long after a job or a write has ended the same request still collects its unreceived result."),
  drain_seconds: amount.default(25).describe("How long a gateway that is told to stop lets its running jobs go on."),
  tool_seconds: seconds.default(300).describe("One tool call."),
  model_silence_seconds: seconds
    .optional()
    .describe(
      "A model backend's silence before failover. Unset: 120, and 900 for a local one. Keep-alives stretch it five times at most.",
    ),
});

const approvals = block({
  decide_seconds: seconds
    .default(43_200)
    .describe("How long a request waits for a decision, and how long in all a job's clock stops for people."),
  use_seconds: seconds.default(900).describe("How long an approval stays good, from the decision."),
});

const notify = block({
  webhook: block({
    url: httpUrl.describe("Gets a POST for each notice, with a link and no arguments."),
    secret: text.describe("Signs each one."),
  })
    .optional()
    .describe("Gets signed notices, with a link and no arguments."),
  matrix: matrix.optional().describe("Propylon's own Matrix device."),
  long_job_seconds: seconds.default(60).describe("A job that took this long is announced when it ends."),
});

const telemetry = block({
  otlp_url: baseUrl.optional().describe("An OTLP/HTTP collector for traces. Unset, none are exported."),
  otlp_headers: z.record(z.string(), text).default({}).describe("Sent to the collector."),
});

export const listenSetting = address
  .prefault("127.0.0.1:8765")
  .describe("Serves /mcp, OAuth, /api, the console and /healthz.");

export const settingsSchema = (kinds: AgentKinds) =>
  block({
    version: z
      .literal([1, "1"], "must be 1. Start the file with `version: 1`.")
      .describe("The version of this format."),
    listen: listenSetting,
    agent_listen: address
      .prefault("127.0.0.1:8766")
      .describe("Serves lanes, /v1, /readyz and /metrics. Never put it behind a tunnel."),
    agent_url: baseUrl.optional().describe("`agent_listen` as an attached agent reaches it, where that differs."),
    public_url: baseUrl.optional().describe("The address that remote clients use."),
    allowed_hosts: names.default([]).describe("Host headers to accept, beside loopback and `public_url`."),
    allowed_origins: names.default([]).describe("Origin headers to accept, beside our own."),
    site: text.optional().describe("This gateway's name in the `health` tool."),
    log_level: z.enum(["debug", "info", "warn", "error"]).default("info").describe("How much goes to stderr."),
    data_dir: text.default("./data").describe("SQLite and managed agents' homes. Relative to this file."),
    private_paths: z
      .array(text, "must be a list, such as [~/.ssh].")
      .default([])
      .describe("Further files and folders that nothing in a sandbox may see, a stdio server included."),
    database: text
      .refine((url) => /^postgres(ql)?:\/\//.test(url), "must start with postgres://. Remove it to use SQLite.")
      // A URL for a Unix socket has no host.
      .refine(
        (url) => URL.canParse(url.replace("@/", "@host/")) && !url.includes("#"),
        "is not a valid URL. In its password, write # as %23, / as %2F and ? as %3F.",
      )
      .optional()
      .describe("A postgres:// URL, in place of SQLite."),
    secret_key: token
      .optional()
      .describe("Our keys derive from it. Unset, one is made in `data_dir`. Replicas share it."),
    models: named(model),
    agents: named(agentEntry(kinds), agentName),
    servers: named(server),
    callers: named(caller),
    operators: named(operator),
    rules: z
      .array(rule)
      .default([])
      .describe("The first match wins. With none, a read is allowed and a write needs approval."),
    approvals: approvals.prefault({}),
    schedules: named(schedule),
    chat: chat.prefault({}),
    kanban: kanban.optional(),
    oauth: oauth.optional().describe("`oauth: {}` switches the OAuth server on."),
    access: access.optional(),
    oidc: oidc.optional(),
    notify: notify.prefault({}),
    audit: audit.prefault({}),
    limits: limits.prefault({}),
    telemetry: telemetry.prefault({}),
  });

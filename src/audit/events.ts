/**
 * Every kind of entry: what it means, the fields that it has beside `seq`, `time` and its owner's, and its content.
 * Readers of the log rely on these names, so none is ever renamed. The reference is made of this table.
 */
export const EVENTS = {
  "job.accepted": {
    means:
      "A job was queued, with its limits. `schedule` is the id of the one that started it, and `resumes` names the job that it carries on",
    fields: "agent operator schedule resumes max_duration_s max_cost_usd max_steps",
    content: "task session_id memory_namespaces tools_allowed files",
  },
  "job.started": { means: "It left the queue", fields: "agent" },
  "job.ended": {
    means:
      "It ended as `completed`, `failed` or `cancelled`. `trail` seals its entries, and `files` has the SHA-256 of each file that it made",
    fields: "agent operator outcome reason resumed_by cost_usd steps duration_ms files trail",
    content: "result error stderr files left_out",
  },
  "files.dropped": {
    means: "An owner's oldest sets of files went, to fit `limits.owner_files_bytes`",
    fields: "count",
  },
  "home.changed": {
    means: "An operator changed a home, by an `undo` or an `import`",
    fields: "agent operator reason version",
  },
  "jobs.cleared": { means: "An owner reset its jobs", fields: "agent count" },

  "schedule.created": {
    means: "It came from the settings, or from the write in `approval_id`",
    fields: "schedule approval_id",
    content: "name task cron timezone hosts deliver",
  },
  "schedule.changed": {
    means: "The settings now have it otherwise",
    fields: "schedule",
    content: "name task cron timezone hosts deliver",
  },
  "schedule.skipped": {
    means: "A tick started no job. `deliver` names the chat services that are told",
    fields: "schedule reason deliver",
    content: "name message",
  },
  "schedule.paused": {
    means: "It was paused: by an `operator`, its `owner`, the `settings` or a `restore`, or after `failures`",
    fields: "schedule operator reason deliver",
    content: "name message",
  },
  "schedule.resumed": { means: "It ticks again", fields: "schedule operator reason" },
  "schedule.deleted": {
    means: "An `operator`, its `owner` or the `settings` removed it, or it ran once and has `ended`",
    fields: "schedule operator reason",
    content: "name",
  },
  "schedule.delivered": {
    means: "A URL took it (`ok`), or it was `dropped`. `of` is the job's id, or the event that was told",
    fields: "schedule of outcome tries",
    content: "to error",
  },
  "budget.warned": {
    means: "An owner has used 80% of a daily `limit`, once a day for each amount",
    fields: "limit",
    content: "message",
  },

  "model.called": {
    means: "One attempt at a backend: `ok`, `cut`, `cancelled`, `lost`, `error`, `unavailable` or `interrupted`",
    fields:
      "model backend call_id outcome input_tokens output_tokens cached_tokens cost_usd saved_usd estimated clamped duration_ms",
    content: "request response error",
  },
  "model.counted": {
    means: "A request was sent to a backend only to have its tokens counted",
    fields: "model backend",
    content: "request",
  },
  "model.refused": {
    means: "No backend was asked: `limit_reached`, `denied`, `invalid_arguments` or `unavailable`",
    fields: "model outcome reason",
    content: "message",
  },

  "tool.dispatched": {
    means: "A write is about to leave. `operator` approved it",
    fields: "tool server approval_id attempt operator",
    content: "arguments _meta",
  },
  "tool.called": {
    means: "A read, or one attempt at a write: `ok`, `error`, `unavailable`, `cancelled`, `unknown` or `released`",
    fields: "tool server call_id approval_id operator outcome reason cost_usd duration_ms",
    content: "arguments result error",
  },
  "tool.finished": {
    means:
      "A tool that was released in a sandbox has ended, as the agent reports it; or a connection has, as we saw it. Its `tool.called` has the same `call_id`, or else an `approval_id`",
    fields: "tool call_id outcome reason bytes_sent bytes_received duration_ms",
    content: "arguments result",
  },
  "tool.refused": {
    means: "The gateway answered in a tool's place. `outcome` is that answer's `status`",
    fields: "tool approval_id outcome reason rule",
    content: "arguments next_step",
  },
  "resource.read": {
    means: "Resources were listed or read",
    fields: "method outcome reason duration_ms",
    content: "params result error",
  },
  "prompt.read": {
    means: "Prompts were listed or read, or an argument was completed",
    fields: "method outcome reason duration_ms",
    content: "params result error",
  },
  "memory.refused": { means: "A namespace outside the grant", fields: "tool outcome reason", content: "namespace" },
  "agent.noted": { means: "A caller's own words", fields: "note_id", content: "event" },

  "approval.requested": {
    means: "A write waits for an operator",
    fields: "tool approval_id rule deadline",
    content: "arguments _meta",
  },
  "approval.carried": {
    means:
      "A request outlasted a restart, and is now that of the job that resumes its own. `operator` had already `approved` it",
    fields: "tool approval_id operator outcome",
    content: "arguments",
  },
  "approval.decided": {
    means: "It was `approved` or `denied`",
    fields: "tool approval_id operator outcome via",
    content: "note",
  },
  "allowance.given": {
    means: "An approval also covers later calls like it, for a `span`",
    fields: "tool approval_id allowance_id operator span schedule",
    content: "held free hosts",
  },
  "allowance.used": {
    means: "An allowance approved a write. `operator` gave it",
    fields: "tool approval_id allowance_id operator",
  },
  "allowance.revoked": {
    means: "An operator ended it, or a `restore` did, or the end of its `schedule`",
    fields: "tool allowance_id operator",
  },
  "write.closed": {
    means: "It will not be sent, or not again: `expired`, `withdrawn` or `failed`. `operator` took its approval back",
    fields: "tool approval_id operator outcome reason",
  },
  "write.unknown": { means: "It may have happened", fields: "tool approval_id outcome reason" },
  "write.settled": {
    means: "An operator found it `done` or `not-done`",
    fields: "tool approval_id operator outcome",
    content: "note",
  },
  "matrix.members_changed": {
    means: "Someone was invited to the approvals room, joined it or left it. `by` did that, where it is known",
    fields: "room gained lost by",
  },
  "matrix.ignored": { means: "A decision in the room could not be trusted", fields: "operator reason" },

  "server.pinned": { means: "A server's first list of tools", fields: "server tools", content: "tools" },
  "tool.held": { means: "A tool is `new` or `changed`", fields: "server tool digest reason", content: "definition" },
  "tool.accepted": { means: "It was pinned", fields: "server tool digest operator reason", content: "definition" },
  "tool.removed": { means: "Its server no longer lists it", fields: "server tool" },
  "server.down": { means: "A server cannot be reached", fields: "server", content: "detail" },
  "server.up": { means: "It is back", fields: "server" },
  "agent.down": { means: "An agent cannot take jobs", fields: "agent", content: "detail" },
  "agent.up": { means: "It can", fields: "agent" },

  "token.created": {
    means: "A token or an OAuth grant was issued, to a `caller` or to the operator in `holder`",
    fields: "credential kind holder operator",
    content: "name",
  },
  "token.revoked": { means: "It was ended", fields: "credential kind holder operator reason" },
  "oauth.consented": { means: "An admin let a client in", fields: "credential operator", content: "client_id name" },
  "operator.signed_in": { means: "A console session began", fields: "operator method" },
  "operator.signed_out": { means: "It was ended", fields: "operator" },
  "sign_in.failed": {
    means:
      "A minute's first failure for one `reason`, or as `repeated` the count of the rest. A `credential` of ours is counted apart, with its `caller` or the operator in `holder`",
    fields: "reason peer count reasons credential holder",
  },

  "config.loaded": {
    means: "The settings were loaded, at a `start` or a `reload`",
    fields: "outcome reason operator version gained lost",
  },
  "config.rejected": { means: "A bad file left the old settings running", fields: "operator", content: "error" },
  "gateway.frozen": { means: "Writes were stopped", fields: "operator", content: "note" },
  "gateway.unfrozen": { means: "They go on", fields: "operator" },
  "gateway.restored": {
    means: "A backup was loaded, and the log has a new origin",
    fields: "origin previous_origin previous_size previous_root backup_made_at",
  },
  "gateway.moved": { means: "The data came from `backup --move`", fields: "database" },
  "audit.rekeyed": { means: "`secret_key` changed, and the verifier key with it", fields: "key previous_key" },
  "audit.clock_set_back": { means: "The clock shows a time well before the last entry's", fields: "by_ms" },
  "audit.resumed": { means: "The log can be written again", content: "after" },
} satisfies Record<`${string}.${string}`, { means: string; fields?: string; content?: string }>;

export type EventName = keyof typeof EVENTS;

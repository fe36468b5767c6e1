import type { Kysely } from "kysely";

export type Db = Kysely<Tables>;

/**
 * Today's tables, in types that both databases share. Times are epoch milliseconds, money is in nanos, and a flag is
 * 0 or 1. Text from outside is stored as JSON, since PostgreSQL takes no NUL and neither takes half a surrogate pair.
 */
export interface Tables {
  migrations: { number: number };

  facts: { name: string; value: string };

  audit_entries: {
    seq: number;
    /** The entry as RFC 8785 JSON: the bytes that are hashed. The columns after `hashes` repeat parts of it, for look-up. */
    leaf: string;
    /** The leaf's hash, then the root of each larger perfect subtree that ends with this leaf. */
    hashes: Buffer;
    time: number;
    event: string;
    caller: string | null;
    actor: string | null;
    job_id: string | null;
    tool: string | null;
  };

  /** Where in a stretch of entries a field has a value: `places` are offsets, with commas between and in no order. */
  audit_postings: { field: string; value: string; stretch: number; places: string };

  /** Prompts, arguments and results, kept beside the log so that they can expire. `body` is JSON. */
  audit_content: { seq: number; salt: Buffer; body: string };

  writes: {
    id: string;
    state: string;
    /** JSON: what was asked for, by whom and under which rule. */
    request: string;
    caller: string;
    job_id: string | null;
    sender: string;
    /** The call's fingerprint, for as long as the same call joins this record. */
    joinable: string | null;
    /** Its `once_per` action, from when it may have happened until it is known not to have. */
    held_action: string | null;
    capability_hash: string | null;
    /** The process that is sending it. */
    process: string | null;
    created_at: number;
    deadline: number;
    /** When an approved write is next to be sent. */
    due_at: number;
    tries: number;
    sends: number;
    charged: number;
    decided_by: string | null;
    decided_at: number | null;
    settled_by: string | null;
    /** When its last attempt ended, or an operator denied or settled it. */
    answered_at: number | null;
    /** When its result reached its client. */
    received_at: number | null;
    /** A digest of its tool and arguments, whoever asked. */
    call_digest: string | null;
    /** JSON: the words of the operator who decided it, and of the one who settled it. */
    note: string | null;
    settle_note: string | null;
    reason: string | null;
    /** JSON: the server's last answer, or our refusal. */
    answer: string | null;
    /** The allowance that approved it in a person's place. */
    allowance_id: string | null;
    /** It was asked for with the rest of its turn, and its own call has not come yet. */
    ahead: number;
  };

  allowances: {
    id: string;
    caller: string;
    actor: string;
    tool: string;
    /** Set on one that lasts for a job. */
    job_id: string | null;
    /** JSON: what it holds each argument to. */
    terms: string;
    write_id: string;
    given_by: string;
    given_at: number;
    ends_at: number | null;
    revoked_by: string | null;
    uses: number;
    last_used_at: number | null;
  };

  /** What a job has spent in all, and what an actor or a caller has spent in one day. */
  budget_accounts: { account: string; cost: number; steps: number; tokens: number; saved: number };

  /** Money set aside for model calls in flight. The columns after `place` settle one whose process has gone. */
  budget_reservations: {
    id: string;
    process_id: string;
    caller: string;
    /** As JSON. */
    actor: string;
    job_id: string | null;
    day: string;
    amount: number;
    tokens: number;
    /** For a call that waits, its place in its caller's queue. Zero once it has the money. */
    place: number;
    model: string;
    backend: string;
    input_tokens: number;
    input_cost: number;
  };

  /** Running sums for reports, so that none has to read the log. `day` is a UTC date. */
  budget_spend: {
    day: string;
    caller: string;
    kind: "model" | "tool";
    name: string;
    calls: number;
    cost: number;
    estimated_cost: number;
    input_tokens: number;
    output_tokens: number;
    cached_tokens: number;
    saved: number;
  };

  jobs: {
    /** The order of acceptance. */
    number: number;
    id: string;
    state: "pending" | "running" | "completed" | "failed" | "cancelled";
    agent: string;
    caller: string;
    actor: string;
    /** The admin who started it in the caller's name. */
    operator: string | null;
    /** JSON. */
    session: string | null;
    /** A digest of the owner and the request, for as long as the same request would join this job. */
    join_key: string | null;
    /** JSON. */
    terms: string;
    task_chars: number;
    traceparent: string | null;
    /** The process that accepted it; once it runs, the one that runs it. */
    process_id: string;
    run_id: string | null;
    /** JSON: how it ended. On an open job: how it is to end, which a process has yet to see to. */
    ending: string | null;
    /** Both are set when it ends. */
    cost: number | null;
    steps: number | null;
    /** Its owner has reset it away. Operators still see it. */
    cleared: number;
    created_at: number;
    started_at: number | null;
    finished_at: number | null;
    /** Its waits for a person: the sum of those that are over, and the start of one that is not. */
    waited_ms: number;
    waiting_since: number | null;
    /** The job that carries it on. */
    resumed_by: string | null;
    /** When its result reached its client. */
    received_at: number | null;
    /** From its terms, for look-up. */
    schedule_id: string | null;
  };

  schedules: {
    id: string;
    caller: string;
    actor: string;
    /** JSON: what runs, when, and within which limits. It holds none of our secrets. */
    plan: string;
    revision: string;
    /** The write that made it, and the job that asked. Both are null for one from the settings. */
    write_id: string | null;
    job_id: string | null;
    created_at: number;
    /** Its next tick, and when that was worked out. Null when none is left. */
    next_at: number | null;
    planned_at: number;
    /** JSON: why it is paused, and why its latest tick started no job. */
    pause: string | null;
    skip: string | null;
    /** Ticks in a row that failed, up to the job whose `number` is `counted_to`. */
    failures: number;
    counted_to: number;
  };

  /** What is yet to be posted to the URL at `place` in a schedule's `deliver`, in the order of `number`. */
  deliveries: {
    id: string;
    number: number;
    schedule_id: string;
    place: number;
    /** JSON. */
    news: string;
    created_at: number;
    due_at: number;
    tries: number;
    /** JSON: why the last try failed. */
    trouble: string | null;
    /** The process that is posting it. */
    process_id: string | null;
  };

  /** What was asked and answered, as JSON. It expires with the log's content, counted from the job's end. */
  job_texts: {
    job_id: string;
    kept_since: number | null;
    excerpt: string;
    task: string;
    result: string | null;
    /** What the agent has said so far, while the job runs. */
    said: string | null;
    /** What the job added to its session's history. */
    transcript: string | null;
    /** The names and hashes of the files that it made. */
    files: string | null;
  };

  /** The files that each `holder` has. Several rows may share a `blob`, which goes with the last of them. */
  files: {
    holder: string;
    name: string;
    caller: string;
    actor: string;
    blob: string;
    bytes: number;
    sha256: string;
    executable: number;
    /** Null while a job needs it. */
    kept_since: number | null;
  };
  file_parts: { blob: string; part: number; content: Buffer };

  /** Each change to a home: by a job's write, or by an operator, whose change may take back the version `undoes`. */
  home_versions: {
    caller: string;
    actor: string;
    agent: string;
    version: number;
    write_id: string | null;
    job_id: string | null;
    operator: string | null;
    undoes: number | null;
    written_at: number;
  };
  home_files: {
    caller: string;
    actor: string;
    agent: string;
    path: string;
    added_in: number;
    removed_in: number | null;
    executable: number;
    content: Buffer;
  };

  /** The servers that have been seen. `revision` counts the changes to their pins, so that a replica can tell cheaply. */
  pinned_servers: { server: string; revision: number };

  pins: {
    /** The listed name. */
    name: string;
    /** The listed name that it had when it was first seen. */
    first_name: string;
    server: string;
    /** The server's own name for the tool, as JSON. */
    tool: string;
    /** The prefix that `name` was made with. Null when it gave its name up while its server was out of the settings. */
    prefix: string | null;
    /** The accepted definition, as JSON. Null for a new tool that waits. */
    pinned: string | null;
    /** The definition last seen, as JSON. Null when the server no longer lists it. */
    offered: string | null;
  };

  /** What the gateway itself has issued: a device's token, or an OAuth grant. Tokens in the settings have no row. */
  credentials: {
    id: string;
    kind: "token" | "oauth";
    side: "caller" | "operator";
    holder: string;
    /** JSON: the device's name, or the OAuth client's. */
    name: string;
    /** Null for a grant, whose tokens are in `oauth_records`. */
    token_hash: string | null;
    /** For the grant of a static client, a fingerprint of that client's settings. The grant ends when they change. */
    client_print: string | null;
    created_at: number;
    created_by: string | null;
    expires_at: number | null;
    revoked_at: number | null;
  };

  credential_uses: { id: string; last_used_at: number };

  console_sessions: {
    hash: string;
    operator: string;
    method: "token" | "oidc";
    /** What it was opened with, and ends with: a credential's id, or the email. */
    basis: string;
    expires_at: number;
  };

  /** oidc-provider's models. A token is its own id there, so only the id's hash is kept. */
  oauth_records: {
    model: string;
    hash: string;
    /** JSON. */
    payload: string;
    grant_id: string | null;
    expires_at: number | null;
    /** When a code or a refresh token was first used. For a grant, set once it has been redeemed. */
    consumed_at: number | null;
  };

  /** Every version of every note. The highest is the note as it stands. */
  memory_notes: {
    caller: string;
    actor: string;
    /** JSON. */
    namespace: string;
    version: number;
    /** The write that made it, so that a resend makes no second version. */
    write_id: string | null;
    job_id: string | null;
    written_at: number;
    /** JSON. */
    content: string;
  };

  /** What listed users have sent. `content` is JSON, and null once it is dealt with; the row stays a while, to tell a repeat. */
  chat_inbox: {
    service: string;
    id: string;
    position: number;
    user_id: string;
    /** JSON: the user's owner when it came. */
    owner: string;
    content: string | null;
    heard_at: number;
  };

  /** What is yet to be sent. A row replaces the user's earlier one with the same `subject`; `notice` is JSON. */
  chat_outbox: {
    service: string;
    user_id: string;
    subject: string;
    position: number;
    notice: string;
    /** How many of its messages have gone. */
    sent: number;
    queued_at: number;
  };

  /** Each request as it was put to one operator. Its buttons carry `code`. */
  chat_requests: {
    code: string;
    service: string;
    /** The bot that posted it. No other can change the message. */
    account: string;
    user_id: string;
    operator: string;
    write_id: string;
    /** JSON: the buttons that it has. */
    choices: string;
    message_id: string | null;
    posted_at: number;
  };

  /** `sealed` is the client and its tokens. `announced` is why it last needed sign-in, while it does. */
  server_sign_ins: { server: string; sealed: Buffer; announced: string };

  /** A sign-in that a person has begun. `sealed` holds the PKCE verifier, until the provider's answer takes it. */
  server_logins: {
    id: string;
    server: string;
    sealed: Buffer | null;
    state: "pending" | "done" | "failed";
    error: string | null;
    expires_at: number;
  };

  /** At most one row. `sealed` is the login, the crypto store and the sync token; only `holder` may replace it. */
  matrix_device: { id: number; holder: string; sealed: Buffer | null };

  /** The code of each request. Rows are kept for good, so that no code is given out twice. */
  matrix_requests: {
    code: string;
    write_id: string;
    /** Where it was posted, once it has been. */
    room_id: string | null;
    event_id: string | null;
    /** 1 when its post shows the whole call, and approving it shows no capability. */
    approvable: number;
  };

  /** What is yet to be posted. A row replaces an earlier one with the same `subject`; `notice` is JSON. */
  matrix_outbox: { subject: string; position: number; notice: string };

  /** A digest of each operator's message that has been dealt with. */
  matrix_heard: { digest: string };
}

export interface JobsTables {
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
  };

  /** What was asked and answered, as JSON. It expires with the log's content, counted from the job's end. */
  job_texts: { job_id: string; kept_since: number | null; excerpt: string; task: string; result: string | null };
}

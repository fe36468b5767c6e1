export interface MemoryTables {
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
}

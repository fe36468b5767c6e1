export interface WritesTables {
  writes: {
    id: string;
    state: string;
    /** JSON: what was asked for, by whom and under which rule. It never changes. */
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
    /** A digest of its tool and arguments, whoever asked. */
    call_digest: string | null;
    /** JSON: the words of the operator who decided it, and of the one who settled it. */
    note: string | null;
    settle_note: string | null;
    reason: string | null;
    /** JSON: the server's last answer, or our refusal. */
    answer: string | null;
  };
}

export interface MatrixTables {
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

export interface AuditTables {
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
}

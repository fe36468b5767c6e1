export interface IdentityTables {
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
}

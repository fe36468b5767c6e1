import type { Ground } from "../../audit/ground.ts";
import type { IdentityService } from "../../identity/create-identity.ts";

export interface OauthParts extends Ground {
  readonly identity: IdentityService;
  /** Fetches clients' metadata documents. Unset, from public addresses only. */
  readonly fetchDocument?: (url: string) => Promise<Response>;
}

import { z } from "zod";
import { PropylonError } from "../../../core/index.ts";
import type { ListedCredential } from "../../../identity/bearers.ts";
import type { IdentityService } from "../../../identity/create-identity.ts";
import { DAY_MS, rfc3339 } from "../../../lib/text/time.ts";
import { type Route, requestId, route, time } from "../route.ts";

const credential = z.object({
  id: z.string(),
  state: z
    .enum(["active", "revoked", "expired", "orphaned"])
    .describe("Orphaned: the settings no longer hold its caller, operator or OAuth client."),
  kind: z.enum(["settings", "token", "oauth"]).describe("One in the settings is revoked by changing them."),
  caller: z.string().nullable(),
  operator: z.string().nullable(),
  name: z
    .string()
    .nullable()
    .describe("The device. For a grant: the name that its client gave itself, and then any device in brackets."),
  created_at: time.nullable(),
  created_by: z.string().nullable(),
  expires_at: time.nullable(),
  last_used_at: time.nullable().describe("Null when it was never used."),
  last_refused_at: time.nullable().describe("When it was last shown and turned away, as after it was revoked."),
});

export type CredentialView = z.output<typeof credential>;

const view = (listed: ListedCredential): CredentialView => ({
  id: listed.id,
  state: listed.state,
  kind: listed.kind,
  caller: listed.side === "caller" ? listed.holder : null,
  operator: listed.side === "operator" ? listed.holder : null,
  name: listed.name,
  created_at: rfc3339(listed.createdAt),
  created_by: listed.createdBy,
  expires_at: rfc3339(listed.expiresAt),
  last_used_at: rfc3339(listed.lastUsedAt),
  last_refused_at: rfc3339(listed.lastRefusedAt),
});

export function tokensRoutes({ identity: { credentials } }: { identity: IdentityService }): Route[] {
  return [
    route({
      method: "GET",
      path: "/tokens",
      summary: "List credentials: tokens in the settings, issued tokens and OAuth grants",
      role: "auditor",
      returns: z.array(credential),
      handle: async () => (await credentials.list()).map(view),
    }),
    route({
      method: "POST",
      path: "/tokens",
      summary: "Issue a token to a caller or an operator. It is shown this once",
      role: "admin",
      body: z.strictObject({
        caller: z.string().optional(),
        operator: z.string().optional(),
        name: z.string().min(1).max(100).optional().describe("The device that will hold it."),
        days: z.number().positive().max(36_500).optional().describe("How long it lasts. Unset, until it is revoked."),
        request_id: requestId.optional(),
      }),
      returns: credential.extend({ token: z.string() }),
      async handle({ body: { caller, operator, name = null, days, request_id }, operator: by }) {
        const holder = caller ?? operator;
        if (holder === undefined || (caller !== undefined && operator !== undefined))
          throw new PropylonError("invalid", "Name either a caller or an operator. No token was made.");
        const side = caller === undefined ? "operator" : "caller";
        const lifeMs = days === undefined ? null : Math.ceil(days * DAY_MS);
        const made = await credentials.create({ side, holder, name, lifeMs, requestId: request_id }, by);
        return { ...view(made.credential), token: made.token };
      },
    }),
    route({
      method: "DELETE",
      path: "/tokens/:id",
      summary: "Revoke an issued token or an OAuth grant, at once",
      role: "admin",
      returns: credential,
      handle: async ({ param, operator }) => view(await credentials.revoke(param("id"), operator)),
    }),
  ];
}

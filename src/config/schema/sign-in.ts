import { baseUrl, block, httpUrl, named, text } from "./fields.ts";

export const oauth = block({
  clients: named(block({ secret: text, caller: text })).describe(
    "Static clients by id, each with its secret and its caller.",
  ),
});

export const access = block({
  team_domain: text.describe("Such as team.cloudflareaccess.com."),
  aud: text.describe("The Access application's audience tag."),
  certs_url: httpUrl.optional().describe("Where the signing keys come from, in place of the team domain."),
});

export const oidc = block({
  issuer: baseUrl.describe("The provider that operators sign in with, matched by email."),
  client_id: text,
  client_secret: text,
});

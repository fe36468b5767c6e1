import { errors, interactionPolicy, type KoaContextWithOIDC } from "oidc-provider";
import type { OauthSettings } from "../../config/schema/sign-in.ts";
import { PropylonError } from "../../core/index.ts";
import { refuseCrossSite } from "../../identity/browser.ts";
import { newCredentialId, SCOPE } from "../../identity/credential.ts";
import { readBody } from "../messages.ts";
import { PAGE_HEADERS, problemPage } from "../page.ts";
import { type ConsentRequest, consentPage, MAX_DEVICE } from "./consent-page.ts";
import { ROUTES } from "./discovery.ts";
import type { Grants } from "./grants.ts";
import type { OauthParts } from "./records.ts";

/** The parameters of OAuth 2.1. Dropping the others leaves a client no way to ask for OpenID Connect. */
const HEEDED = /^(response_type|client_id|redirect_uri|state|code_challenge(_method)?|resource)$/;
const MAX_FORM = 8192;

type Verdict = { readonly caller: string; readonly operator: string | null; readonly device?: string } | "declined";

/**
 * `/authorize`, in one stop. The consent page is shown at the request's own address and its form posts back there, so
 * the provider checks the whole request again with the verdict, and nothing is stored for a visitor who never gets one.
 */
export function createAuthorize({ settings, identity }: OauthParts, oauth: OauthSettings, grants: Grants) {
  const verdicts = new WeakMap<object, Verdict>();

  /** Reads who is there, and acts on the form that they sent. */
  async function receive(ctx: KoaContextWithOIDC): Promise<ConsentRequest & { cookie?: string }> {
    if (ctx.method !== "POST") return identity.greet(ctx.req);
    refuseCrossSite(ctx.req, settings.current);
    const form = new URLSearchParams(await readBody(ctx.req, MAX_FORM, "a form's limit"));
    const token = form.get("token")?.trim();
    if (token !== undefined) return { ...(await identity.signIn(ctx.req, token)), problem: null };

    const { name, role } = await identity.operator(ctx.req);
    if (role !== "admin") throw new PropylonError("forbidden", "Only an admin can decide this. Nothing was granted.");
    const caller = form.get("caller") ?? "";
    if (form.get("decision") === "deny") verdicts.set(ctx, "declined");
    else if (form.get("decision") === "allow" && settings.current.callers.has(caller))
      verdicts.set(ctx, { caller, operator: name, device: form.get("device")?.trim().slice(0, MAX_DEVICE) });
    return { operator: { name, role }, problem: "Choose the caller that it will act as." };
  }

  async function middleware(ctx: KoaContextWithOIDC, next: () => Promise<void>): Promise<void> {
    if (ctx.path !== ROUTES.authorization) return next();
    const query = new URLSearchParams([...new URLSearchParams(ctx.querystring)].filter(([name]) => HEEDED.test(name)));
    const posted = ctx.method === "POST";
    let status = posted ? 400 : 200;
    const visit: Awaited<ReturnType<typeof receive>> = await receive(ctx).catch((error) => {
      if (!(error instanceof PropylonError)) throw error;
      status = error.httpStatus;
      return { operator: null, problem: error.message };
    });
    const here = `${ROUTES.authorization}?${query}`;
    if (visit.cookie) {
      ctx.set({ "set-cookie": visit.cookie, "cache-control": "no-store", location: here });
      ctx.status = 303;
      return;
    }

    if (posted) ctx.method = "GET";
    ctx.querystring = `${query}&scope=${SCOPE}`;
    await next();
    // The provider's cookies name a session and an interaction, and we keep neither.
    ctx.remove("set-cookie");
    const { client, params, entities } = ctx.oidc ?? {};
    if (client && entities.Interaction) {
      ctx.remove("location");
      ctx.status = status;
      ctx.body = consentPage({
        ...visit,
        here,
        client,
        redirectUri: String(params?.redirect_uri),
        settings: settings.current,
      });
      ctx.set(PAGE_HEADERS);
    } else if (ctx.status === 303 && !posted) {
      // As hermes-mcp answers.
      ctx.status = 302;
    }
  }

  /** Runs once the provider has found the request sound. With a verdict it sets up all that the code is made from. */
  async function needsConsent(ctx: KoaContextWithOIDC): Promise<boolean> {
    const { client, session, provider, resourceServers = {} } = ctx.oidc;
    if (!client || !session) return true;
    const { clientId } = client;
    const fixed = oauth.clients.get(clientId);
    const verdict: Verdict | undefined = fixed ? { caller: fixed.caller, operator: null } : verdicts.get(ctx);
    if (verdict === undefined) return true;
    if (verdict === "declined") throw new errors.AccessDenied("the admin said no");

    const resources = Object.fromEntries(Object.keys(resourceServers).map((resource) => [resource, SCOPE]));
    const terms = { accountId: verdict.caller, clientId, resources };
    const id = newCredentialId();
    const app = (client.clientName ?? clientId).slice(0, 100);
    await grants.open(id, {
      ...terms,
      name: verdict.device ? `${app} (${verdict.device})` : app,
      operator: verdict.operator,
      clientPrint: identity.credentials.clientPrint(clientId),
    });
    session.loginAccount({ accountId: verdict.caller });
    session.ensureClientContainer(clientId);
    session.grantIdFor(clientId, id);
    ctx.oidc.entity("Grant", new provider.Grant(terms));
    return false;
  }

  const { Prompt, Check } = interactionPolicy;
  return {
    middleware,
    policy: [new Prompt({ name: "consent" }, new Check("no_verdict", "an admin must consent", needsConsent))],

    /** For a request that is too wrong to be answered at its own redirect address. */
    renderError(ctx: KoaContextWithOIDC, out: { error: string; error_description?: string }): void {
      ctx.body = problemPage(
        "This app cannot connect",
        `Its request was refused: ${out.error_description ?? "no reason given"} (${out.error}). Nothing was granted. Remove the connector in the app, and add it again.`,
      );
      ctx.set(PAGE_HEADERS);
    },
  };
}

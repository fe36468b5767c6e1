import type { IncomingMessage, ServerResponse } from "node:http";
import { publicUrl } from "../../config/settings.ts";
import type { Context } from "../../context.ts";
import { PropylonError } from "../../core/index.ts";
import { cookieIn } from "../../identity/browser.ts";
import type { IdentityService } from "../../identity/create-identity.ts";
import { newSecret } from "../../identity/credential.ts";
import { createOidc } from "../../identity/oidc.ts";
import { redirect, withProblemPage } from "../page.ts";

const ATTEMPT_MS = 15 * 60_000;

/** A path of ours, or else the console. To a browser `//host` and `/\host` are other sites. */
const ownPath = (path: string | null) => (path && /^\/(?![/\\])[\x21-\x7e]{0,2500}$/.test(path) ? path : "/");

/** The browser's two stops on its way to the operators' provider and back. */
export function oidcSteps(parts: Context & { identity: IdentityService }) {
  const { settings, identity } = parts;
  const oidc = createOidc(parts);
  const cookieOf = (request: IncomingMessage) => cookieIn(request, settings.current, "propylon_oidc");
  const urlOf = (request: IncomingMessage) => new URL(request.url ?? "", publicUrl(settings.current));

  async function begin(request: IncomingMessage, response: ServerResponse) {
    const url = urlOf(request);
    // The provider sends the browser back to the public URL, which would not be shown a cookie of another host.
    if (request.headers.host !== url.host && !url.searchParams.has("moved")) {
      url.searchParams.set("moved", "1");
      return redirect(response, url.href);
    }
    const attempt = `${newSecret()}.${Buffer.from(ownPath(url.searchParams.get("next"))).toString("base64url")}`;
    redirect(response, await oidc.begin(attempt), [cookieOf(request).set(attempt, ATTEMPT_MS)]);
  }

  async function finish(request: IncomingMessage, response: ServerResponse) {
    const cookie = cookieOf(request);
    if (!cookie.value)
      throw new PropylonError("unauthorized", "This sign-in took too long, or began in another browser. Start again.");
    const found = await oidc.finish(cookie.value, urlOf(request).search);
    if ("reason" in found) throw await identity.failures.refuse(request, found);
    const session = await identity.sessions.open(request, {
      operator: found.operator,
      method: "oidc",
      basis: found.email,
    });
    const next = Buffer.from(cookie.value.split(".")[1] ?? "", "base64url").toString();
    redirect(response, ownPath(next), [session, cookie.set("", 0)]);
  }

  return {
    begin: withProblemPage("You are not signed in", begin),
    finish: withProblemPage("You are not signed in", finish),
  };
}

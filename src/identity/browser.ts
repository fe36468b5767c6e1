import { publicUrl, type Settings } from "../config/settings.ts";
import { PropylonError } from "../core/index.ts";
import type { RequestHead } from "./identity.ts";

type Headed = Pick<RequestHead, "headers">;

/** Whether a page of this origin is one of ours: served by the host that the request went to, or at the public URL. */
export function isOwnOrigin(origin: string, { headers }: Headed, settings: Settings): boolean {
  const host = headers.host?.toLowerCase();
  return origin === `http://${host}` || origin === `https://${host}` || origin === new URL(publicUrl(settings)).origin;
}

/**
 * A browser sends its cookies, Cloudflare's too, along with whatever any site makes it ask. It also says which site
 * that was, and a request that says nothing comes from no browser. `SameSite` alone would trust sibling hosts and ports.
 */
export function refuseCrossSite(request: RequestHead, settings: Settings): void {
  if (request.method === "GET" || request.method === "HEAD") return;
  const { origin, "sec-fetch-site": site } = request.headers;
  if ((site ?? "same-origin") === "same-origin" && (!origin || isOwnOrigin(origin, request, settings))) return;
  throw new PropylonError("forbidden", "This request came from another site's page, so nothing was done.");
}

/** One of our cookies, as this browser holds it. Over https the `__Host-` prefix keeps sibling hosts from planting it. */
export function cookieIn({ headers }: Headed, settings: Settings, shortName: string) {
  const secure =
    headers["x-forwarded-proto"] === "https" || new URL(publicUrl(settings)).origin === `https://${headers.host}`;
  const name = `${secure ? "__Host-" : ""}${shortName}=`;
  const pair = headers.cookie?.split(/; */).find((candidate) => candidate.startsWith(name));
  return {
    value: pair?.slice(name.length),
    /** The `Set-Cookie` header. Lax, because the consent page and OIDC's callback are reached from other sites. */
    set: (value: string, lifeMs: number) =>
      `${name}${value}; Path=/; Max-Age=${Math.floor(lifeMs / 1000)}; HttpOnly; SameSite=Lax${secure ? "; Secure" : ""}`,
  };
}

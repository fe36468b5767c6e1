import { publicUrl } from "../config/urls.ts";
import type { Ground } from "../context.ts";
import { PropylonError } from "../core/errors.ts";
import type { Operator, Owner } from "../core/grant.ts";
import type { Service } from "../core/health.ts";
import { createAccess, type Visitor } from "./access.ts";
import { actorOf } from "./actor.ts";
import { refuseCrossSite } from "./browser.ts";
import { type Credential, type Rejection, SCOPE, type Side } from "./credential.ts";
import { type Credentials, createCredentials } from "./credentials.ts";
import { type Failures, trackFailures } from "./failures.ts";
import type { Identity, Knock } from "./identity.ts";
import { bearerOf } from "./identity.ts";
import { trackLastUse } from "./last-use.ts";
import { createSessions, type Sessions } from "./sessions.ts";

/** `Identity`, and what the sign-in, token and OAuth doors need beside it. */
export interface IdentityService extends Identity, Service {
  readonly credentials: Credentials;
  readonly sessions: Sessions;
  readonly failures: Failures;
  /** Who is at a sign-in page. Unlike `operator` it takes nobody for an answer, with the reason if something was shown. */
  greet(request: Knock): Promise<{ operator: Operator | null; problem: string | null }>;
  /** Trades an operator's token for a console session. */
  signIn(request: Knock, token: string): Promise<{ operator: Operator; cookie: string }>;
}

type Shown = (Visitor & Partial<Credential>) | Rejection;

const WRONG_SIDE: Record<Side, Rejection> = {
  caller: { reason: "not_a_caller", message: "This is an operator's credential. Tools need a caller's." },
  operator: { reason: "not_an_operator", message: "This is a caller's credential. This needs an operator's." },
};

export function createIdentity(ground: Ground): IdentityService {
  const { settings } = ground;
  const lastUse = trackLastUse(ground);
  const failures = trackFailures(ground);
  const credentials = createCredentials(ground, lastUse);
  const sessions = createSessions(ground, credentials);
  const visitorOf = createAccess(ground);

  /** What a browser adds by itself: our cookie, which only an operator has, or the header that Cloudflare makes of its own. */
  async function ambient(request: Knock, side: Side): Promise<Shown | undefined> {
    const session = side === "operator" ? await sessions.find(request) : undefined;
    const assertion = request.headers["cf-access-jwt-assertion"];
    const shown = session
      ? { side, holder: session.operator }
      : assertion
        ? await visitorOf(String(assertion))
        : undefined;
    if (shown && side === "operator") refuseCrossSite(request, settings.current);
    return shown;
  }

  async function shownBy(request: Knock, side: Side): Promise<Shown | undefined> {
    const token = bearerOf(request);
    const bearer = token === undefined ? undefined : await credentials.find(token);
    // A bearer that we never issued may be Cloudflare's own, which it has already turned into its header.
    if (bearer && !("reason" in bearer && bearer.reason === "unknown_token")) return bearer;
    return (await ambient(request, side)) ?? bearer;
  }

  async function accept(request: Knock, side: Side, shown: Shown | undefined) {
    // Asking with nothing is how every OAuth client and every browser begins, so it is no failure.
    if (!shown)
      throw new PropylonError(
        "unauthorized",
        `Sign in, or send \`Authorization: Bearer\` with the token of ${side === "caller" ? "a caller" : "an operator"}.`,
      );
    if ("reason" in shown) throw await failures.refuse(request, shown);
    if (shown.side !== side) throw await failures.refuse(request, WRONG_SIDE[side]);
    if (shown.id) lastUse.note(shown.id);
    return shown;
  }

  /** Today's entry for a holder, which a reload may have removed while its credential was being read. */
  function entryOf<Entry>(entries: ReadonlyMap<string, Entry>, holder: string): Entry {
    const entry = entries.get(holder);
    if (!entry) throw new PropylonError("unauthorized", `"${holder}" is no longer in the settings.`);
    return entry;
  }

  const operatorNamed = (name: string): Operator => ({ name, role: entryOf(settings.current.operators, name).role });

  return {
    credentials,
    sessions,
    failures,

    async owner(request): Promise<Owner> {
      const { holder, guest = "" } = await accept(request, "caller", await shownBy(request, "caller"));
      return { caller: holder, actor: actorOf(request, entryOf(settings.current.callers, holder)) || guest };
    },

    async operator(request) {
      return operatorNamed((await accept(request, "operator", await shownBy(request, "operator"))).holder);
    },

    async greet(request) {
      try {
        const shown = await shownBy(request, "operator");
        const operator = shown ? operatorNamed((await accept(request, "operator", shown)).holder) : null;
        return { operator, problem: null };
      } catch (error) {
        if (!(error instanceof PropylonError)) throw error;
        return { operator: null, problem: error.message };
      }
    },

    async signIn(request, token) {
      const { holder, id = "" } = await accept(request, "operator", await credentials.find(token));
      const cookie = await sessions.open(request, { operator: holder, method: "token", basis: id });
      return { operator: operatorNamed(holder), cookie };
    },

    challenge() {
      if (!settings.current.oauth) return 'Bearer realm="propylon"';
      return `Bearer resource_metadata="${publicUrl(settings.current)}/.well-known/oauth-protected-resource/mcp", scope="${SCOPE}"`;
    },

    start: lastUse.start,

    async stop() {
      await Promise.all([lastUse.stop(), failures.stop()]);
    },
  };
}

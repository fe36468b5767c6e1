import type { Context } from "../../../context.ts";
import { messageOf } from "../../../core/index.ts";
import { shellWord } from "../../../lib/text/escape.ts";
import type { Trouble } from "../../../mcp/client/connect.ts";
import { type Bearer, type Failure, notSent } from "../../../mcp/client/transport.ts";
import { amendSignIn, isFor, type OauthServer, type SignIn } from "./sign-in.ts";

/** How long a provider is left alone after a refresh that failed, and after one whose token the server refused too. */
const REST_AFTER_FAILURE_MS = 2000;
const REST_AFTER_REFUSAL_MS = 30_000;
const MAX_DEMANDED_SCOPES = 64;

/** Why a person has to sign in. */
export interface Need {
  readonly reason: "signed_out" | "unreadable" | "settings_changed" | "lapsed" | "refused" | "more_scopes";
  readonly detail: string;
  readonly remedy: string;
}

export interface ServerBearer extends Bearer {
  /** Whether there are tokens that may be sent. */
  readonly isSignedIn: boolean;
  /** `trouble` is why the gateway's own requests fail, if they do. An outage is not to be taken for an earlier need. */
  need(trouble: Trouble | undefined): Need | undefined;
  /** What a call is told while the server is down for want of a sign-in. */
  refusal(trouble: Trouble | undefined): Failure | undefined;
}

interface Source {
  copy(): SignIn | null | undefined;
  catchUp(): Promise<void>;
  refresh(stale: string): Promise<void>;
}

export const loginCommand = (server: string) => `propylon servers login ${shellWord(server)}`;

/** The tokens of one server, for as long as its `url` and `oauth` stay as they are in `entry`. */
export function createBearer(context: Context, server: string, entry: OauthServer, source: Source): ServerBearer {
  const { clock, log, keys } = context;
  const remedy = `An admin can run \`${loginCommand(server)}\`, or sign in on the console's Fleet page.`;
  const needOf = (reason: Need["reason"], detail: string): Need => ({ reason, detail, remedy });
  const refused = needOf("refused", "It refuses the newest token that its provider has issued.");
  /** While it lasts, this token is not refreshed, and whoever asks for that gets the failure. */
  let rest: { token: string; until: number; failure: Failure } | undefined;

  // The status tells a handshake that asking in other words would not help.
  const unsent = (reason: string, detail: string): Failure => ({ ...notSent(reason, detail), status: 401 });
  const failureOf = ({ reason, detail }: Need): Failure => ({
    ...unsent("needs_sign_in", `The server "${server}" needs sign-in. ${detail} ${remedy}`),
    need: reason,
  });
  const refusedFailure = failureOf(refused);

  function current(): SignIn | Need {
    const signIn = source.copy();
    if (signIn === undefined) return needOf("signed_out", "Nobody has signed in to it.");
    if (signIn === null) return needOf("unreadable", "Its tokens were stored under another `secret_key`.");
    if (!isFor(entry, signIn.client))
      return needOf("settings_changed", "Its `url` or `oauth.client_id` has changed since the sign-in.");
    return signIn.lapsed ? needOf("lapsed", signIn.lapsed) : signIn;
  }

  function need(trouble: Trouble | undefined): Need | undefined {
    const signIn = current();
    if ("reason" in signIn) return signIn;
    if (trouble?.failure?.need === "refused") return refused;
    if (trouble && trouble.failure?.need !== "more_scopes") return undefined;
    const missing = signIn.demanded.filter((scope) => !signIn.scopes.includes(scope));
    return missing.length > 0 ? needOf("more_scopes", `Some calls need more scopes: ${missing.join(" ")}.`) : undefined;
  }

  async function renew(stale: string): Promise<string | Failure> {
    if (rest?.token === stale && clock.monotonic() < rest.until) return rest.failure;
    try {
      await source.refresh(stale);
    } catch (error) {
      const failure = unsent("server_refused", `The gateway's token could not be refreshed. ${messageOf(error)}`);
      rest = { token: stale, until: clock.monotonic() + REST_AFTER_FAILURE_MS, failure };
      return failure;
    }
    const signIn = current();
    return "reason" in signIn ? failureOf(signIn) : signIn.tokens.access;
  }

  return {
    need,
    renew,

    get isSignedIn() {
      return !("reason" in current());
    },

    refusal(trouble) {
      const found = need(trouble);
      return found && found.reason !== "more_scopes" ? failureOf(found) : undefined;
    },

    token() {
      const signIn = current();
      if ("reason" in signIn) return Promise.resolve(failureOf(signIn));
      const { access, refresh, refreshAt = Infinity, expiresAt = Infinity } = signIn.tokens;
      const now = clock.now();
      // With nothing to put in its place, the server may as well judge it.
      if (now < refreshAt || !refresh) return access;
      const renewed = renew(access);
      return now < expiresAt ? access : renewed;
    },

    async refusedAgain(token) {
      rest = { token, until: clock.monotonic() + REST_AFTER_REFUSAL_MS, failure: refusedFailure };
      return refusedFailure;
    },

    async lacks(scopes) {
      const signIn = current();
      if ("reason" in signIn) return failureOf(signIn);
      const known = [...signIn.scopes, ...signIn.demanded];
      if (scopes.some((scope) => !known.includes(scope)) && known.length < MAX_DEMANDED_SCOPES) {
        const widened = ({ demanded }: SignIn) => ({
          demanded: [...new Set([...demanded, ...scopes])].slice(0, MAX_DEMANDED_SCOPES),
        });
        await log.commit((tx) => amendSignIn(tx, keys, { server, id: signIn.id }, widened));
        await source.catchUp();
      }
      const missing = scopes.filter((scope) => !signIn.scopes.includes(scope)).join(" ");
      if (missing) return failureOf(needOf("more_scopes", `This call needs more scopes: ${missing}.`));
      // They were asked for, so another login is not called for.
      return unsent("server_refused", "The server wants a scope that the gateway's sign-in was not granted.");
    },
  };
}

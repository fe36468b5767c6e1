import type { JWTPayload, JWTVerifyGetKey } from "jose";
import type { Settings } from "../config/settings.ts";
import type { Context } from "../context.ts";
import { PropylonError } from "../core/index.ts";
import { admits } from "../lib/text/wildcard.ts";
import { cachedAccessKeys, certsUrlOf } from "./cloudflare-keys.ts";
import type { Side, SignInRejection } from "./credential.ts";
import { folded, operatorWithEmail } from "./email.ts";

export interface Visitor {
  readonly side: Side;
  readonly holder: string;
  /** Who it is, when a wildcard let it in. Strangers who share a caller that way must not share jobs and approvals. */
  readonly guest?: string;
}

function indexCallers({ callers }: Settings) {
  const entries = [...callers].flatMap(([caller, { access }]) => access.map((name) => [folded(name), caller] as const));
  return { byName: new Map(entries.toReversed()), byPattern: entries.filter(([name]) => name.includes("*")) };
}

/** Returns a function that says whom a `Cf-Access-Jwt-Assertion` stands for. */
export function createAccess(context: Context) {
  const { settings, clock } = context;
  const callers = settings.derive(indexCallers);
  let keys: { url: string; find: JWTVerifyGetKey } | undefined;

  function visitorOf({ email, common_name }: JWTPayload): Visitor | SignInRejection {
    // A service token has an empty `sub` and no email, so it can never be an operator.
    const isPerson = typeof email === "string" && email !== "" && !common_name;
    const operator = isPerson ? operatorWithEmail(settings.current, email) : undefined;
    if (operator !== undefined) return { side: "operator", holder: operator };

    const given = isPerson ? email : common_name;
    if (typeof given !== "string" || given === "")
      return { reason: "access_unnamed", message: "This Access token has neither an email nor a common_name." };
    const name = folded(given);
    const named = callers().byName.get(name);
    if (named !== undefined) return { side: "caller", holder: named };
    const matched = callers().byPattern.find(([pattern]) => admits([pattern], name));
    if (matched) return { side: "caller", holder: matched[1], guest: name };
    return {
      reason: "access_unlisted",
      message: `Cloudflare Access knows you as ${name}, which is in no caller's \`access\` and is no operator's \`email\`.`,
    };
  }

  return async (assertion: string): Promise<Visitor | SignInRejection | undefined> => {
    const { access } = settings.current;
    if (!access) return undefined;
    const url = certsUrlOf(access);
    if (keys?.url !== url) keys = { url, find: cachedAccessKeys(context, url) };
    const { find } = keys;
    const { jwtVerify, errors } = await import("jose");
    try {
      const { payload } = await jwtVerify(assertion, find, {
        algorithms: ["RS256"],
        issuer: `https://${access.team_domain}`,
        audience: access.aud,
        requiredClaims: ["exp"],
        currentDate: new Date(clock.now()),
        // For `nbf`, when Cloudflare's clock is ahead of ours. Expiry gets no such leeway, below.
        clockTolerance: 60,
      });
      if ((payload.exp ?? 0) * 1000 <= clock.now()) throw new errors.JWTExpired("expired", payload, "exp");
      return visitorOf(payload);
    } catch (error) {
      if (error instanceof PropylonError) throw error;
      if (error instanceof errors.JWTExpired || error instanceof errors.JWTClaimValidationFailed)
        return { reason: "access_claim", message: `This Access token's "${error.claim}" is not acceptable here.` };
      return {
        reason: "access_signature",
        message: "This Access token is not signed by the team's keys.",
        guess: true,
      };
    }
  };
}

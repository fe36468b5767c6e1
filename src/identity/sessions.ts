import type { Context } from "../context.ts";
import { DAY_MS } from "../lib/text/time.ts";
import type { Tables } from "../store/tables.ts";
import type { Credentials } from "./bearers.ts";
import { cookieIn } from "./browser.ts";
import { hashOf, newSecret } from "./credential.ts";
import { operatorWithEmail } from "./email.ts";
import type { RequestHead } from "./identity.ts";

type Session = Pick<Tables["console_sessions"], "operator" | "method" | "basis">;

// We hear at once when a token ends, but not when the provider closes an account.
const LIFE_MS = { token: 14 * DAY_MS, oidc: 12 * 3_600_000 };

export type Sessions = ReturnType<typeof createSessions>;

/** An operator's sign-in to the console. It is a row, so that every replica knows it and signing out really ends it. */
export function createSessions({ settings, store, log, clock }: Context, credentials: Credentials) {
  const cookieOf = (request: RequestHead) => cookieIn(request, settings.current, "propylon_session");

  const stands = async ({ operator, method, basis }: Session) =>
    method === "token"
      ? credentials.isActive(basis)
      : settings.current.oidc !== undefined && operatorWithEmail(settings.current, basis) === operator;

  return {
    /** Returns the `Set-Cookie` header. */
    async open(request: RequestHead, session: Session): Promise<string> {
      const secret = newSecret();
      const lifeMs = LIFE_MS[session.method];
      await log.commit(async (tx) => {
        await tx.db.deleteFrom("console_sessions").where("expires_at", "<=", clock.now()).execute();
        await tx.db
          .insertInto("console_sessions")
          .values({ ...session, hash: hashOf(secret), expires_at: clock.now() + lifeMs })
          .execute();
        tx.record({ event: "operator.signed_in", operator: session.operator, method: session.method });
      });
      return cookieOf(request).set(secret, lifeMs);
    },

    async find(request: RequestHead): Promise<Session | undefined> {
      const secret = cookieOf(request).value;
      if (!secret) return undefined;
      const session = await store.read
        .selectFrom("console_sessions")
        .selectAll()
        .where("hash", "=", hashOf(secret))
        .where("expires_at", ">", clock.now())
        .executeTakeFirst();
      return session && (await stands(session)) ? session : undefined;
    },

    /** Returns the `Set-Cookie` header. */
    async close(request: RequestHead): Promise<string> {
      const cookie = cookieOf(request);
      const hash = hashOf(cookie.value ?? "");
      // Looked up first, so that a stranger's request never queues for the writer.
      const session = await store.read
        .selectFrom("console_sessions")
        .select("operator")
        .where("hash", "=", hash)
        .executeTakeFirst();
      if (session) {
        await log.commit(async (tx) => {
          await tx.db.deleteFrom("console_sessions").where("hash", "=", hash).execute();
          tx.record({ event: "operator.signed_out", operator: session.operator });
        });
      }
      return cookie.set("", 0);
    },
  };
}

import { api, useAction, withQuery } from "../api.ts";
import { SESSION_PATH, type Session } from "../session.ts";
import { filledIn } from "../ui/ask.tsx";
import { Brand } from "../ui/icon.tsx";
import { Failure, Notice } from "../ui/states.tsx";
import { Message } from "../ui/text.tsx";

export function SignIn({ session: { methods, problem } }: { session: Session }) {
  const signIn = useAction((filled: object) => api("POST", SESSION_PATH, filled));
  const hasOidc = methods.includes("oidc");
  return (
    <>
      <Brand />
      <h1>Sign in to the console</h1>
      {problem && (
        <Notice tone="wait" title="You are not signed in">
          <Message>{problem}</Message>
        </Notice>
      )}
      {hasOidc && (
        <a className="button primary" href={withQuery("/api/sign-in/oidc", { next: `/${location.hash}` })}>
          Continue with single sign-on
        </a>
      )}
      <form className="stack" onSubmit={(event) => signIn.mutate(filledIn(event))}>
        <label>
          Operator token
          <input name="token" type="password" autoComplete="current-password" required />
        </label>
        <Failure error={signIn.error} />
        <button type="submit" className={hasOidc ? undefined : "primary"} disabled={signIn.isPending}>
          Sign in
        </button>
      </form>
      <p className="soft small">
        <code>propylon init</code> puts the first operator's token in <code>.env</code>, as{" "}
        <code>PROPYLON_ADMIN_TOKEN</code>. A caller's token does not work here.
      </p>
    </>
  );
}

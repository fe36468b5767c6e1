import { useApi } from "./api.ts";
import { SignIn } from "./pages/sign-in.tsx";
import { SESSION_PATH, type Session, SignedIn } from "./session.ts";
import { Shell } from "./shell.tsx";
import { Loaded } from "./ui/states.tsx";

export function App() {
  const session = useApi<Session>(SESSION_PATH, { every: false });
  const operator = session.data?.operator;
  if (!operator) {
    return (
      <main className="gate">
        <Loaded query={session}>{(data) => <SignIn session={data} />}</Loaded>
      </main>
    );
  }
  return (
    <SignedIn value={operator}>
      <Shell />
    </SignedIn>
  );
}

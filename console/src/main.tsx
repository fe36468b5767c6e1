import { QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { ApiError } from "./api.ts";
import { App } from "./app.tsx";
import { SESSION_PATH } from "./session.ts";
import "@fontsource-variable/inter/wght.css";
import "@fontsource-variable/jetbrains-mono/wght.css";
import "./styles/theme.css";
import "./styles/elements.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/table.css";
import "./styles/markdown.css";
import "./pages/inbox/inbox.css";
import "./pages/jobs/jobs.css";
import "./pages/audit/audit.css";
import "./pages/spend/spend.css";
import "./pages/fleet/fleet.css";

const client: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, { queryKey: [path] }) {
      const signedOut = error instanceof ApiError && error.status === 401 && path !== SESSION_PATH;
      if (signedOut) void client.invalidateQueries({ queryKey: [SESSION_PATH] });
    },
  }),
  defaultOptions: {
    // Sharing copies objects key by key, which would lose an argument named `__proto__` before an approver saw it.
    queries: { retry: false, networkMode: "always", structuralSharing: false },
    // By default a decision made offline would be kept, and sent at some later time that nobody chose.
    mutations: { networkMode: "always" },
  },
});

// The second click of a double click would press whichever button has taken the place of the first.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

const root = document.getElementById("root") as HTMLElement;

function onUncaughtError(error: unknown): void {
  reportError(error);
  root.textContent = "The console could not draw this page. If the gateway was upgraded, reloading mends it.";
}

createRoot(root, { onUncaughtError }).render(
  <StrictMode>
    <QueryClientProvider client={client}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);

import { QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { ApiError } from "./api.ts";
import { App } from "./app.tsx";
import { SESSION_PATH } from "./session.ts";
import "./styles/theme.css";
import "./styles/elements.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/table.css";
import "./styles/pages.css";

const client: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, { queryKey: [path] }) {
      const signedOut = error instanceof ApiError && error.status === 401 && path !== SESSION_PATH;
      if (signedOut) void client.invalidateQueries({ queryKey: [SESSION_PATH] });
    },
  }),
  defaultOptions: {
    queries: { retry: false, networkMode: "always" },
    // By default a decision made offline would be kept, and sent at some later time that nobody chose.
    mutations: { networkMode: "always" },
  },
});

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={client}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);

import type { KanbanSettings } from "../../config/schema/kanban.ts";
import type { Clock } from "../../lib/async/index.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/index.ts";
import { admits } from "../../lib/text/wildcard.ts";
import { DashboardFault, type DashboardReply, type DashboardRequest, exchange } from "./exchange.ts";

const LOGIN_TIMEOUT_MS = 10_000;
/** The dashboard shuts an address out after ten logins in a minute, which would lock out its people too. */
const LOGIN_PAUSE_MS = 15_000;

type Post = Pick<DashboardRequest, "body" | "lastLook">;

export interface Dashboard {
  /** Asks its kanban API. Throws a `DashboardFault` for anything but a JSON object. */
  ask(path: string, signal: AbortSignal, post?: Post): Promise<JsonObject>;
}

/** Hermes's dashboard: by its token on loopback, and elsewhere by a login that is renewed when it lapses. */
export function openDashboard(kanban: KanbanSettings, clock: Clock, maxBytes: number): Dashboard {
  const { url, token, username, password } = kanban;
  const jar = new Map<string, string>();
  let login: { done: Promise<void>; standsUntil: number } | undefined;
  let logins = 0;

  async function send(path: string, signal: AbortSignal, post?: Post): Promise<DashboardReply> {
    // Never both: the dashboard would judge the token, and not look at the login.
    const headers: Record<string, string> =
      jar.size > 0 ? { cookie: [...jar.values()].join("; ") } : token ? { authorization: `Bearer ${token}` } : {};
    const reply = await exchange({ url: url + path, headers, ...post, signal, maxBytes });
    if (username && reply.status === 200)
      for (const cookie of reply.cookies) jar.set(cookie.replace(/=.*/s, ""), cookie);
    return reply;
  }

  async function logIn(): Promise<void> {
    const signal = AbortSignal.timeout(LOGIN_TIMEOUT_MS);
    jar.clear();
    const offered = (await send("/api/auth/providers", signal)).json?.providers;
    const provider = [offered].flat().find((entry) => isJsonObject(entry) && entry.supports_password);
    const credentials = { provider: isJsonObject(provider) ? provider.name : "basic", username, password };
    const { status } = await send("/auth/password-login", signal, { body: credentials });
    if (status === 200 && jar.size > 0) return;
    const why =
      { 401: "refused the login. Correct kanban.username and kanban.password.", 429: "has had too many logins." }[
        status
      ] ?? "offers no password login. On loopback it takes kanban.token.";
    throw new DashboardFault(status === 200 ? "error:LoginFailed" : `http_${status}`, `The dashboard ${why}`);
  }

  /** Requests that are turned away together share one login, and its refusal stands for a while. */
  function renew(): Promise<void> {
    if (login && clock.monotonic() < login.standsUntil) return login.done;
    const next = { done: logIn(), standsUntil: Infinity };
    const settled = (fault?: DashboardFault) => {
      next.standsUntil = fault?.code.startsWith("http_") ? clock.monotonic() + LOGIN_PAUSE_MS : 0;
      if (!fault) logins++;
    };
    next.done.then(() => settled(), settled);
    login = next;
    return next.done;
  }

  return {
    async ask(path, signal, post) {
      const loginsBefore = logins;
      let reply = await send(`/api/plugins/kanban${path}`, signal, post);
      // A POST that may have been taken is not repeated here, where a failed login would make it look unsent.
      if (username && wantsLogin(reply) && !(post && reply.status < 300)) {
        if (logins === loginsBefore) await renew();
        reply = await send(`/api/plugins/kanban${path}`, signal, post);
      }
      if (reply.status < 300 && reply.json) return reply.json;
      throw faultOf(reply, kanban);
    },
  };
}

const wantsLogin = ({ status, json }: DashboardReply) => status === 401 || (status < 400 && (status >= 300 || !json));

function faultOf(reply: DashboardReply, { token, username }: KanbanSettings): DashboardFault {
  const { status, json } = reply;
  const code = status < 300 ? "error:NotJson" : `http_${status}`;
  // Only a redirect or a refusal shows that nothing was done. A success that cannot be read does not.
  const mayHaveActed = status < 300 || status >= 500;
  const fault = (words: string) => new DashboardFault(code, `The dashboard ${words}`, { mayHaveActed });
  if (status === 401 && !json?.login_url && !username) {
    return fault(
      `${token ? "refused the token" : "wants a token"}. Set kanban.token to its HERMES_DASHBOARD_SESSION_TOKEN.`,
    );
  }
  if (wantsLogin(reply)) {
    const how = status < 300 ? "answered with a page, not JSON" : status === 401 ? "answered 401" : "redirected us";
    const fix = username
      ? "It did so after a login too: check"
      : "It wants a login: set kanban.username and kanban.password, or check";
    return fault(`${how}. ${fix} that kanban.url is Hermes's dashboard.`);
  }
  if (status === 400) return fault("answered 400. It takes only the host name that it listens on: check kanban.url.");
  return fault(`answered ${status}.`);
}

export const isAllowed = (boards: readonly string[], board: string): boolean =>
  /^[a-z0-9][a-z0-9_-]{0,63}$/.test(board) && admits(boards, board);

export const hasWildcard = (boards: readonly string[]): boolean => boards.some((board) => board.includes("*"));

/** The slugs that the settings allow. The dashboard is asked only if a wildcard has to be filled in. */
export async function allowedBoards(boards: readonly string[], dashboard: Dashboard, signal: AbortSignal) {
  const existing = hasWildcard(boards) ? [(await dashboard.ask("/boards", signal)).boards].flat() : [];
  const slugs = existing.flatMap((board) => (isJsonObject(board) ? String(board.slug) : []));
  return [...new Set([...boards, ...slugs])].filter((slug) => isAllowed(boards, slug));
}

/** Whether Hermes would leave a triage card alone. By default it rewrites, assigns and starts one within a minute. */
export async function cardsStayQueued(dashboard: Dashboard, signal: AbortSignal): Promise<boolean> {
  return (await dashboard.ask("/orchestration", signal)).auto_decompose === false;
}

export const AUTO_DECOMPOSE_FIX = "Set `kanban.auto_decompose: false` in Hermes's config.yaml.";

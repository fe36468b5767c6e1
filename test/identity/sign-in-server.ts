// The sign-in and OAuth handlers in the test's own process, where it can move the clock. `/mcp` and `/api/me` say who asked.
import { createServer } from "node:http";
import { createSignInHandler } from "../../src/http/admin/sign-in-handler.ts";
import { createGuard } from "../../src/http/guard.ts";
import { sendError, sendJson } from "../../src/http/messages.ts";
import { createOauthHandler } from "../../src/http/oauth/oauth-handler.ts";
import { createIdentity } from "../../src/identity/create-identity.ts";
import { manualClock, settingsFrom, testContext } from "../support/context.ts";
import { tokenOf } from "../support/gateway.ts";
import { cleanUp, freePort, listenOnLoopback } from "../support/scratch.ts";

export const ADMIN = { name: "admin", role: "admin" };
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

const PEOPLE = {
  callers: { phone: { token: tokenOf("phone") }, laptop: { token: tokenOf("laptop") } },
  operators: {
    admin: { token: tokenOf("admin"), role: "admin", email: "Kim@example.com" },
    auditor: { token: tokenOf("auditor"), role: "auditor" },
  },
};

export const askAt =
  (url) =>
  async (path, headers = {}, init = {}) => {
    const response = await fetch(new URL(path, url), { headers, redirect: "manual", ...init });
    const text = await response.text();
    const body = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
    return { status: response.status, headers: response.headers, body };
  };

/** Two of these over one `folder` are replicas. */
export async function startSignInServer(settings = {}, { folder = undefined, port = undefined, ...parts } = {}) {
  const listen = `127.0.0.1:${port ?? (await freePort())}`;
  const clock = manualClock(Date.now());
  const context = await testContext({ listen, ...PEOPLE, ...settings }, { clock, folder });
  const identity = createIdentity(context);
  await identity.start();
  cleanUp(identity.stop);
  const guard = createGuard(context);
  const handlers = [createSignInHandler, createOauthHandler].map((create) =>
    create({ ...context, identity, ...parts }),
  );

  const server = createServer(async (request, response) => {
    try {
      guard(request);
      const handler = handlers.find((one) => one.owns(request.url.split("?")[0]));
      if (handler) await handler.handle(request, response);
      else sendJson(response, 200, await (request.url === "/mcp" ? identity.owner : identity.operator)(request));
    } catch (error) {
      if (!error.httpStatus) throw error;
      sendError(response, error);
    }
  });
  const url = await listenOnLoopback(server, context.settings.current.listen.port);
  const ask = askAt(url);

  return {
    ...context,
    identity,
    url,
    ask,
    asCaller: (headers) => ask("/mcp", headers, { method: "POST" }),
    asOperator: (headers, method = "GET") => ask("/api/me", headers, { method }),
    reload: (next) => context.settings.replace(settingsFrom({ listen, ...PEOPLE, ...next }, context.folder)),
    events: async (event) => (await context.entries()).filter((entry) => entry.event === event),
    issue: (holder, request = {}) =>
      identity.credentials.create({ side: "caller", holder, name: null, lifeMs: null, ...request }, ADMIN),
  };
}

import type { IncomingMessage, ServerResponse } from "node:http";
import { z } from "zod";
import type { Context } from "../../context.ts";
import { isAtLeast, PropylonError } from "../../core/index.ts";
import type { Identity } from "../../identity/identity.ts";
import { sleep } from "../../lib/async/index.ts";
import { isJsonObject, type Json, parseJson, withDoubles } from "../../lib/json/index.ts";
import type { Intake } from "../../lib/memory/intake.ts";
import { EVENT_STREAM } from "../../lib/net/sse.ts";
import { offHeap } from "../../lib/text/bytes.ts";
import type { Handler } from "../handler.ts";
import { readJsonText, sendJson, whenClientLeaves, withIntake } from "../messages.ts";
import { drained } from "../stalls.ts";
import { checked } from "./check-input.ts";
import { type Route, Stream } from "./route.ts";

const NO_FIELDS = z.strictObject({});
const RECHECK_MS = 5000;
const HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  // A job's file may be a page or an SVG. Opened by its address, it runs nothing and has no origin of ours.
  "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
};

type Parts = Context & { identity: Identity; stopping: AbortSignal };

/** `/api`: finds the operator, holds the request to its route's role and schemas, and calls down. */
export function createAdminHandler({ settings, clock, identity, stopping }: Parts, routes: readonly Route[]): Handler {
  // A fixed path wins over one with a parameter in its place.
  const table = routes
    .map((route) => ({
      route,
      pattern: new RegExp(`^/api${route.path.replaceAll(".", "\\.").replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`),
    }))
    .sort((one, other) => one.route.path.split(":").length - other.route.path.split(":").length);

  function match(method: string | undefined, path: string) {
    for (const { route, pattern } of table) {
      const found = route.method === method && pattern.exec(path);
      if (found) return { route, param: (name: string) => decoded(found.groups?.[name] ?? "") };
    }
    throw new PropylonError("not_found", "There is no such operation. /api/openapi.json lists them.");
  }

  async function bodyOf(request: IncomingMessage, intake: Intake): Promise<Json> {
    const { request_bytes, json_depth } = settings.current.limits;
    const { text, found } = await readJsonText(request, request_bytes, "limits.request_bytes", intake);
    const body = text.trim() === "" ? {} : parseJson(text, json_depth, found);
    // A tool's arguments keep their digits. Every other number is ours to compute with.
    if (!isJsonObject(body) || body.arguments === undefined) return withDoubles(body);
    return { ...(withDoubles(body) as object), arguments: body.arguments };
  }

  /** A feed can outlast its reader's credential, so that is looked at again while it runs. */
  async function recheck(request: IncomingMessage, response: ServerResponse, ended: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(clock, RECHECK_MS, ended);
      if (ended.aborted) return;
      await identity.operator(request).catch((error) => error.code === "unavailable" || response.destroy());
    }
  }

  async function stream(answer: Stream, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const ended = new AbortController();
    void recheck(request, response, ended.signal);
    response.writeHead(200, { ...HEADERS, ...answer.headers }).flushHeaders();
    const left = whenClientLeaves(response);
    try {
      for await (const chunk of answer.chunks)
        if (!response.write(typeof chunk === "string" ? offHeap(chunk) : chunk)) await drained(response, left);
      response.end();
    } finally {
      ended.abort();
    }
  }

  return {
    owns: (path) => path === "/api" || path.startsWith("/api/"),

    async handle(request, response) {
      // First of all, so that a stranger cannot even learn which paths exist.
      const operator = await identity.operator(request);
      const url = new URL(request.url ?? "/", "http://localhost");
      const { route, param } = match(request.method, url.pathname);
      if (!isAtLeast(operator.role, route.role)) {
        throw new PropylonError(
          "forbidden",
          `This needs the role ${route.role}, and ${operator.name} is an ${operator.role}. Nothing was done.`,
        );
      }
      const query = checked(route.query ?? NO_FIELDS, { ...queryOf(url), ...resumed(route, request) }, "query");
      // A body that is refused halfway must not take the connection, and so our answer, with it.
      const bytes = () => request.iterator({ destroyOnReturn: false });
      const over = new AbortController();
      const abort = () => over.abort();
      whenClientLeaves(response).addEventListener("abort", abort);
      stopping.addEventListener("abort", abort);
      await withIntake("call", `operator ${operator.name}`, async (intake) => {
        const hasJson = route.method !== "GET" && !route.takes;
        const body = hasJson ? checked(route.body ?? NO_FIELDS, await bodyOf(request, intake), "body") : undefined;
        const answer = await route.handle({ operator, param, query, body, bytes, signal: over.signal });
        if (answer instanceof Stream) await stream(answer, request, response);
        else sendJson(response, 200, answer, HEADERS);
      }).finally(() => stopping.removeEventListener("abort", abort));
    },
  };
}

function queryOf({ searchParams }: URL): Record<string, string> {
  const query = new Map<string, string>();
  for (const [name, value] of searchParams) {
    if (query.has(name)) throw new PropylonError("invalid", `${name}: is given twice. Nothing was done.`);
    query.set(name, value);
  }
  return Object.fromEntries(query);
}

/** An `EventSource` that reconnects asks for its first address again, and says in a header how far it had come. */
function resumed({ returns }: Route, { headers }: IncomingMessage) {
  const after = headers["last-event-id"];
  return returns === EVENT_STREAM && after ? { after } : {};
}

function decoded(segment: string): string {
  try {
    // PostgreSQL takes a NUL for an error, and no id holds one.
    return decodeURIComponent(segment).replaceAll("\0", "\ufffd");
  } catch {
    throw new PropylonError("invalid", "The path is not validly percent-encoded.");
  }
}

import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { McpCalls } from "../../calls/calls.ts";
import type { Context } from "../../context.ts";
import { type Owner, PropylonError, type Refusal, traceparentIn } from "../../core/index.ts";
import type { Identity } from "../../identity/identity.ts";
import { Abortable } from "../../lib/async/index.ts";
import type { Json } from "../../lib/json/index.ts";
import type { Intake } from "../../lib/memory/intake.ts";
import { CODES } from "../../mcp/protocol.ts";
import type { Handler } from "../handler.ts";
import { sendError, sendJson, withIntake } from "../messages.ts";
import { clientOf, LegacyClients } from "./clients.ts";
import { type RpcResponse, respond } from "./encode-answer.ts";
import { withLabDialect } from "./lab-dialect.ts";
import { createMethods } from "./methods.ts";
import { PostResponse } from "./post-response.ts";
import { readPost } from "./read-post.ts";
import { eraOf } from "./revision.ts";
import { errorText, idOf, isRequestId, type Message, RpcRejection, readMessage, resultText } from "./rpc.ts";
import { createUnsent } from "./unsent.ts";

type Parts = Pick<Context, "settings" | "clock" | "logger"> & {
  readonly identity: Pick<Identity, "owner" | "challenge">;
  readonly calls: McpCalls;
  /** A client's request may hold memory while it waits for this job, whose own must not queue behind it. */
  readonly isForJob?: boolean;
};

/** What the messages of one POST have in common. */
interface Post {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly owner: Owner;
  readonly reply: PostResponse;
  readonly refusal: Refusal | undefined;
  /** One for each request that is under way. */
  readonly open: Abortable[];
  /** Writes that go on after their answer. The request keeps its share of memory until they end. */
  readonly background: Promise<unknown>[];
}

/** `/mcp`: Streamable HTTP for every revision at once. Any replica can answer any request. */
export function createMcpHandler(parts: Parts): Handler {
  const { settings, clock, logger, identity, isForJob } = parts;
  const clients = new LegacyClients();
  const keep = createUnsent(() => settings.current.limits.result_bytes);
  const methods = createMethods({ settings, calls: withLabDialect(parts.calls, settings) }, clients);

  async function post(request: IncomingMessage, response: ServerResponse, owner: Owner, intake: Intake): Promise<void> {
    const { limits } = settings.current;
    const { isBatch, values, refusal } = await readPost(request, limits, intake);
    // It may have left while it waited for memory.
    if (response.destroyed) return;
    const reply = new PostResponse(request, response, clock);
    const exchange: Post = { request, response, owner, reply, refusal, open: [], background: [] };
    response.once("close", () => {
      if (!response.writableEnded) for (const call of exchange.open) call.abort();
    });
    await answerAll(isBatch, values, exchange);
    if (exchange.background.length > 0) await Promise.all(exchange.background);
  }

  async function answerAll(isBatch: boolean, values: readonly Json[], exchange: Post): Promise<void> {
    const { reply } = exchange;
    if (!isBatch) {
      const value = values[0] as Json;
      const only = keep(exchange, value, await take(value, exchange));
      return only ? reply.end(only.status, only.text, only.onDelivered) : reply.end(202, []);
    }
    const taken = values.map(async (value) => {
      const one = keep(exchange, value, await take(value, exchange));
      // It waits for the slowest of its batch, long after its share of the heap has gone back.
      return one && { bytes: Buffer.from(one.text), onDelivered: one.onDelivered };
    });
    const responses = (await Promise.all(taken)).filter((one) => one !== null);
    const texts = responses.map(({ bytes }) => bytes);
    const receipts = responses.map(({ onDelivered }) => onDelivered);
    reply.end(200, texts, () => {
      for (const onDelivered of receipts) onDelivered?.();
    });
  }

  /** Acts on one message. It never rejects, and gives null where no response is due. */
  async function take(value: Json, exchange: Post): Promise<RpcResponse | null> {
    try {
      const message = readMessage(value);
      return message && (await dispatch(message, exchange));
    } catch (error) {
      if (error instanceof RpcRejection) return { status: error.status, text: errorText(idOf(value), error.error) };
      logger.error({ err: error }, "a request to /mcp failed");
      const message = "The gateway failed while answering. Its log says why.";
      return { status: 500, text: errorText(idOf(value), { code: CODES.internal, message }) };
    }
  }

  async function dispatch(message: Message, exchange: Post): Promise<RpcResponse | null> {
    const { id, method, params, meta } = message;
    const { request, response, owner, reply, refusal } = exchange;
    const client = clientOf(owner, request.headers["mcp-session-id"]?.toString());
    if (id === undefined) {
      const { requestId } = params;
      if (method === "notifications/cancelled" && isRequestId(requestId)) clients.cancel(client, requestId);
      return null;
    }

    const era = eraOf(message, request.headers);
    const run = methods[era].get(method);
    // To a legacy client a 404 means that its session is gone.
    if (!run) throw new RpcRejection(era === "modern" ? 404 : 200, CODES.methodNotFound, "Method not found");
    if (method === "initialize") response.setHeader("mcp-session-id", randomUUID());

    const call = new Abortable();
    exchange.open.push(call);
    const traceparent = traceparentIn(meta.traceparent) ?? traceparentIn(request.headers.traceparent);
    const grant = { owner, agent: null, job: null, signal: call, traceparent };
    // A modern client cancels by closing its connection.
    const untrack = era === "legacy" ? clients.track(client, id, call) : undefined;
    try {
      const answer = await run({ params, meta, era, grant, client, refusal, notify: (text) => reply.notify(text) });
      if (typeof answer !== "string" && answer.background) exchange.background.push(answer.background);
      if (call.aborted) return null;
      if (typeof answer === "string") return { status: 200, text: resultText(id, answer) };
      const errorsAsResults = settings.current.callers.get(owner.caller)?.errors_as_results ?? false;
      return respond({ id, method, era, errorsAsResults }, answer);
    } finally {
      untrack?.();
    }
  }

  return {
    owns: (path) => path === "/mcp" || path === "/mcp/",

    async handle(request, response) {
      if (allowCrossOrigin(request, response)) return;
      try {
        const owner = await identity.owner(request);
        // A client that left while its credential was checked would never finish its body.
        if (request.destroyed) return;
        if (request.method === "POST")
          await withIntake(isForJob ? "model" : "call", isForJob ? `job of ${owner.caller}` : owner.caller, (intake) =>
            post(request, response, owner, intake),
          );
        else if (request.method === "DELETE") response.writeHead(204).end();
        else throw new RpcRejection(405, CODES.transport, "POST JSON-RPC messages here. There is no stream to GET.");
      } catch (error) {
        if (error instanceof RpcRejection) {
          sendJson(response, error.status, { jsonrpc: "2.0", id: null, error: error.error }, { allow: "POST, DELETE" });
        } else if (error instanceof PropylonError && error.code === "unauthorized") {
          sendError(response, error, { "www-authenticate": identity.challenge(request) });
        } else throw error;
      }
    },
  };
}

/**
 * Lets a page in a browser be a client, and returns whether that was all the request wanted. The guard has already
 * turned away every origin that the settings do not allow, and cookies are never let through.
 */
function allowCrossOrigin({ method, headers }: IncomingMessage, response: ServerResponse): boolean {
  if (headers.origin === undefined) return false;
  response.setHeader("access-control-allow-origin", headers.origin);
  response.setHeader("access-control-expose-headers", "mcp-session-id, www-authenticate");
  response.setHeader("vary", "origin");
  if (method !== "OPTIONS") return false;
  response.writeHead(204, {
    "access-control-allow-methods": "POST, GET, DELETE",
    "access-control-allow-headers": headers["access-control-request-headers"] ?? "",
    "access-control-max-age": "600",
  });
  response.end();
  return true;
}

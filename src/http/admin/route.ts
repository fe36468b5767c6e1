import type { z } from "zod";
import type { Operator, Role } from "../../core/grant.ts";
import { sseEvent } from "../../lib/net/sse.ts";

export interface RouteRequest<Query, Body> {
  readonly operator: Operator;
  /** The `:name` parts of the path. */
  param(name: string): string;
  readonly query: Query;
  readonly body: Body;
  /** Aborts when the client leaves or the gateway stops. */
  readonly signal: AbortSignal;
}

/** One operation of `/api`. The door checks the role and the input against it, and the OpenAPI description is made of it. */
export interface Route<Query = unknown, Body = unknown, Result = unknown> {
  readonly method: "GET" | "POST" | "DELETE";
  /** Below `/api`, such as `/jobs/:id`. */
  readonly path: string;
  readonly summary: string;
  /** The least role that may use it: an approver may do what an auditor may, and an admin everything. */
  readonly role: Role;
  /** Both are strict objects: a misspelt filter must not widen an answer, nor a misspelt condition a change. */
  readonly query?: z.ZodType<Query>;
  readonly body?: z.ZodType<Body>;
  /** The JSON that it returns; or the media type of the `Stream` that it returns. */
  readonly returns: z.ZodType<Result> | string;
  handle(request: RouteRequest<Query, Body>): Promise<NoInfer<Result> | Stream>;
}

export function route<Query = undefined, Body = undefined, Result = never>(
  definition: Route<Query, Body, Result>,
): Route {
  return definition as Route;
}

/** A route's answer in parts. The door takes the next one only when the client has room for it. */
export class Stream {
  readonly chunks: AsyncIterable<string>;
  readonly headers: Readonly<Record<string, string>>;

  /** With a `filename`, a browser saves it. */
  constructor(chunks: AsyncIterable<string>, type: string, filename?: string) {
    this.chunks = chunks;
    this.headers = {
      "content-type": type,
      ...(filename && { "content-disposition": `attachment; filename="${filename}"` }),
    };
  }
}

/** How long a feed may stay silent. */
export const KEEP_ALIVE_MS = 15_000;

/** An audit entry as a server-sent event. Its id is what a client passes as `after`. */
export const entryEvent = (leaf: string, seq: number) => sseEvent(leaf, "entry", seq);

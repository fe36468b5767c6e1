import type { z } from "zod";
import type { Operator, Role } from "../../contracts/grant.ts";
import type { Stream } from "./stream.ts";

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

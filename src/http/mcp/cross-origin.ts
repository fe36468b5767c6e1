import type { IncomingMessage, ServerResponse } from "node:http";

/**
 * Lets a page in a browser be a client, and returns whether that was all the request wanted. The guard has already
 * turned away every origin that the settings do not allow, and cookies are never let through.
 */
export function allowCrossOrigin({ method, headers }: IncomingMessage, response: ServerResponse): boolean {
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

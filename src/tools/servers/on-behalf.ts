import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Settings } from "../../config/settings.ts";
import type { Grant } from "../../core/index.ts";
import { merge } from "../../lib/merge.ts";
import type { ServerRequest } from "../../mcp/client/connection.ts";

/** Makes a request a caller's: all that a server learns of a grant is its actor and its trace. */
export function onBehalfOf(
  grant: Grant,
  request: ServerRequest,
  entry: ServerSettings,
  { limits }: Settings,
): ServerRequest {
  const { traceparent, signal, owner } = grant;
  const seconds = Math.min(
    limits.tool_seconds,
    entry.timeout ?? limits.tool_seconds,
    request.seconds ?? limits.tool_seconds,
  );
  const params = traceparent ? { ...request.params, _meta: { ...request.params._meta, traceparent } } : request.params;
  return merge(request, {
    params,
    seconds,
    setting:
      seconds === limits.tool_seconds
        ? "limits.tool_seconds"
        : seconds === entry.timeout
          ? "the server's `timeout`"
          : undefined,
    actor: owner.actor,
    signal: request.isWrite ? undefined : signal,
    headers: { traceparent },
  });
}

import type { IncomingHttpHeaders } from "node:http";
import { isJsonObject } from "../../lib/json/index.ts";
import { CODES, decodeHeader, META, MODERN_REVISION, NAMED_BY, subjectOf } from "../../mcp/protocol.ts";
import { type Message, RpcRejection } from "./rpc.ts";

/** On `modern` revisions each request describes its client. On `legacy` ones a client opens with `initialize`. */
export type Era = "modern" | "legacy";

export const LEGACY_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];

/** Finds the era of a request, and rejects one that breaks its rules. */
export function eraOf(message: Message, headers: IncomingHttpHeaders): Era {
  const header = headers["mcp-protocol-version"]?.toString();
  if (message.meta[META.version] !== undefined) {
    checkEnvelope(message, headers);
    return "modern";
  }
  if (header === undefined || LEGACY_REVISIONS.includes(header)) return "legacy";
  if (message.method === "initialize") {
    // The handshake names its revision in the body, and may be refused only for claiming to be modern.
    if (header < MODERN_REVISION) return "legacy";
    throw mismatch("MCP-Protocol-Version", "a revision that has `initialize`");
  }
  throw header < MODERN_REVISION ? unsupported(header) : lacking(META.version);
}

/** A proxy may have routed or admitted the request by its headers, so they must say what the body says. */
function checkEnvelope({ method, params, meta }: Message, headers: IncomingHttpHeaders): void {
  const version = meta[META.version];
  if (typeof version !== "string") throw lacking(META.version);
  if (!isJsonObject(meta[META.capabilities])) throw lacking(META.capabilities);
  if (headers["mcp-protocol-version"] !== version) throw mismatch("MCP-Protocol-Version", "the revision in _meta");
  if (version !== MODERN_REVISION) throw unsupported(version);
  if (headers["mcp-method"] !== method) throw mismatch("Mcp-Method", "the method");
  const subject = subjectOf(method, params);
  if (subject !== undefined && decodeHeader(headers["mcp-name"]?.toString()) !== subject) {
    throw mismatch("Mcp-Name", `params.${NAMED_BY.get(method)}`);
  }
}

const lacking = (key: string) =>
  new RpcRejection(400, CODES.invalidParams, `A request on revision ${MODERN_REVISION} needs a valid _meta["${key}"].`);

const mismatch = (header: string, expected: string) =>
  new RpcRejection(400, CODES.headerMismatch, `The ${header} header must be present and name ${expected}.`);

const unsupported = (requested: string) =>
  new RpcRejection(
    400,
    CODES.unsupportedVersion,
    `Unsupported protocol version. Use ${MODERN_REVISION}, or open with \`initialize\` on ${LEGACY_REVISIONS.join(", ")}.`,
    { supported: [MODERN_REVISION], requested },
  );

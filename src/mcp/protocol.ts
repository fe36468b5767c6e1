// The names and numbers of MCP that we need both as a server and as a client.

export const MODERN_REVISION = "2026-07-28";

/** The keys of `_meta` that the protocol keeps for itself. */
export const META = {
  version: "io.modelcontextprotocol/protocolVersion",
  capabilities: "io.modelcontextprotocol/clientCapabilities",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  serverInfo: "io.modelcontextprotocol/serverInfo",
  logLevel: "io.modelcontextprotocol/logLevel",
} as const;

/** JSON-RPC's error codes, and those that MCP adds. */
export const CODES = {
  transport: -32000,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  parse: -32700,
} as const;

// The headers in which a modern request repeats its body, as we write them and as we read them.

export const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
]);

/** What a modern request repeats in its `Mcp-Name` header. */
export function subjectOf(method: string, params: Readonly<Record<string, unknown>>): string | undefined {
  const field = NAMED_BY.get(method);
  const subject = field && params[field];
  return typeof subject === "string" ? subject : undefined;
}

const WRAPPED = /^=\?base64\?(.*)\?=$/;

export function decodeHeader(value: string | undefined): string | undefined {
  const encoded = value && WRAPPED.exec(value)?.[1];
  if (!encoded) return value;
  const text = Buffer.from(encoded, "base64").toString();
  // Node skips what is not base64, where a proxy's decoder might read something else.
  return Buffer.from(text).toString("base64") === encoded ? text : undefined;
}

/** Text as the value of an `Mcp-Name` or `Mcp-Param-…` header. */
export function encodeHeader(text: string): string {
  const plain = /^[!-~]([ -~]*[!-~])?$/.test(text) && !WRAPPED.test(text);
  return plain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}

/** The headers that every modern request carries. */
export function headersFor(version: string, method: string, params: Readonly<Record<string, unknown>>) {
  const subject = subjectOf(method, params);
  return {
    "mcp-protocol-version": encodeHeader(version),
    "mcp-method": encodeHeader(method),
    "mcp-name": subject === undefined ? undefined : encodeHeader(subject),
  };
}

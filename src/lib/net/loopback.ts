import { isIPv4 } from "node:net";

/** A host without the brackets that a URL puts around an IPv6 address. */
export const unbracketed = (host: string): string => host.replace(/^\[(.*)\]$/, "$1");

/** Whether a host name or an address, with or without a URL's brackets, is this machine's own. */
export function isLoopback(host: string): boolean {
  const bare = unbracketed(host).replace(/^::ffff:/, "");
  return bare === "localhost" || bare === "::1" || (isIPv4(bare) && bare.startsWith("127."));
}

import { publicUrl, type Settings } from "../config/settings.ts";
import type { Context } from "../context.ts";
import { PropylonError } from "../core/index.ts";
import { isOwnOrigin } from "../identity/browser.ts";
import type { RequestHead } from "../identity/identity.ts";
import { isLoopback } from "../lib/net/loopback.ts";
import { admits } from "../lib/text/wildcard.ts";

const HOST = /^(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?$/;

function listsOf(settings: Settings) {
  const plain = (entry: string) => entry.toLowerCase().replace(/\/+$/, "");
  return {
    hosts: [new URL(publicUrl(settings)).hostname, settings.listen.host, ...settings.allowed_hosts].map((entry) =>
      plain(entry).replace(/^https?:\/\/|:\*$/g, ""),
    ),
    origins: settings.allowed_origins.map(plain),
  };
}

/** Turns away what a foreign page can make a browser send: a rebound DNS name shows in Host, and any other page in Origin. */
export function createGuard({ settings }: Pick<Context, "settings">): (request: RequestHead) => void {
  const lists = settings.derive(listsOf);

  function isOurHost(host: string, { socket }: RequestHead): boolean {
    const [, ipv6, name = ipv6] = HOST.exec(host) ?? [];
    if (name === undefined) return false;
    // The address that the connection came in on is no name that a stranger could rebind.
    if (isLoopback(name) || name === socket.localAddress?.replace(/^::ffff:/, "")) return true;
    return admits(lists().hosts, ipv6 ? `[${ipv6}]` : name) || admits(lists().hosts, host);
  }

  return (request) => {
    const { host = "", origin } = request.headers;
    if (!isOurHost(host.toLowerCase(), request))
      throw new PropylonError(
        "misdirected",
        `This gateway does not answer to the host "${host}". If it should, set \`public_url\` or add it to \`allowed_hosts\`.`,
      );
    if (origin === undefined || isOwnOrigin(origin, request, settings.current)) return;
    if (!admits(lists().origins, origin.toLowerCase()))
      throw new PropylonError(
        "forbidden",
        `Pages of "${origin}" may not use this gateway. If they should, add it to \`allowed_origins\`.`,
      );
  };
}

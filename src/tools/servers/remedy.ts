import type { ServerSettings } from "../../config/schema/servers.ts";
import { aboutProxy } from "../../lib/net/proxies.ts";
import type { Trouble } from "../../mcp/client/connect.ts";

/** What an operator can do about a server that is down. `check` and the health report both say it. */
export function remedyFor({ url, oauth }: ServerSettings, trouble?: Trouble): string {
  if (!url) return "Try its `command` in a shell.";
  if (oauth) return `If that lasts, correct its \`url\` and \`oauth\`, or sign in again.${aboutProxy(url)}`;
  const orSignIn = trouble?.failure?.status === 401 ? " If it signs in with OAuth, give it `oauth: {}`." : "";
  return `Start it, or correct its \`url\` and \`headers\`.${orSignIn}${aboutProxy(url)}`;
}

import type { ServerSettings } from "../../config/schema/servers.ts";
import type { Settings } from "../../config/settings.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import type { JsonObject } from "../../lib/json/index.ts";
import type { Trouble } from "../../mcp/client/connect.ts";
import { probeServer } from "../../tools/servers/probe.ts";
import { type OauthServer, usesOauth } from "../../tools/servers/sign-in/sign-in.ts";

/** Its tools by its own names, or the word that it lists them only after a sign-in. */
export async function tryServer(
  name: string,
  entry: ServerSettings,
  settings: Settings,
): Promise<ReadonlyMap<string, JsonObject> | "needs_sign_in"> {
  try {
    if (!usesOauth(entry)) return await probeServer(entry, settings).catch((error) => orSignIn(entry, error));
    await providerOf(entry);
    return "needs_sign_in";
  } catch (error) {
    const trouble = messageOf(error).replace(/\.?$/, ".");
    const advice = entry.url ? "Check its address and its --header" : "Try its command in a shell";
    throw new PropylonError(
      "unavailable",
      `${name} was not added. ${trouble}\n${advice}, or add it untried with --no-check.`,
    );
  }
}

async function orSignIn(entry: ServerSettings, error: Trouble): Promise<"needs_sign_in"> {
  const { url, headers } = entry;
  if (url === undefined || error.failure?.status !== 401) throw error;
  // Whoever gave a credential wants to hear that it is wrong.
  if (new URL(url).username || Object.keys(headers).some((header) => /^authorization$/i.test(header))) throw error;
  const { hasMetadata } = await providerOf({ ...entry, url, oauth: { private_hosts: [] } });
  if (hasMetadata) return "needs_sign_in";
  throw error;
}

/** Loaded only when needed, since it brings the SDK. */
const providerOf = async (entry: OauthServer) =>
  (await import("../../tools/servers/sign-in/authorize.ts")).providerOf(entry);

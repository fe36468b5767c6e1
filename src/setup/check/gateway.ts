import { request } from "undici";
import type { Settings } from "../../config/settings.ts";
import { localUrl } from "../../config/urls.ts";
import type { CredentialView } from "../../doors/admin/routes/tokens.ts";
import type { ToolView } from "../../doors/admin/routes/tools.ts";
import { neverUsedWarnings, probePublicUrl } from "../../identity/probes.ts";
import { failureOf, type Graded, ok, unchecked, warn } from "./graded.ts";

const TIMEOUT_MS = 10_000;

/** What only a running gateway can show. `check` is also a preflight, so one that is not running is no fault. */
export async function checkGateway(settings: Settings, token: string | undefined): Promise<Graded[]> {
  const url = localUrl(settings.listen);
  const get = async (path: string, headers = {}) => {
    const { statusCode, body } = await request(url + path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: statusCode, body: await body.json().catch(() => undefined) };
  };

  const stranger = await get("/api/status").catch(() => undefined);
  const unseen = settings.public_url ? "the public URL, credentials and pins" : "credentials and pins";
  if (!stranger)
    return [unchecked(`Nothing is serving at ${url}. Run \`propylon serve\`, and check again for ${unseen}.`)];
  if (Object(stranger.body).error?.code !== "unauthorized")
    return [warn(`Another program is listening at ${url}. Stop it before \`propylon serve\`, or change \`listen\`.`)];

  const findings = [ok(`It is serving at ${url}.`)];
  if (settings.public_url) findings.push(await probePublicUrl(settings).then(ok, failureOf));
  if (!token) return [...findings, unchecked("Credentials and pins need an admin's token in PROPYLON_TOKEN.")];
  const headers = { authorization: `Bearer ${token}` };
  const credentials = await get("/api/tokens", headers);
  if (credentials.status !== 200)
    return [...findings, unchecked("Credentials and pins need an admin's token, and PROPYLON_TOKEN is not one.")];
  const held = ((await get("/api/tools", headers)).body as ToolView[]).filter(
    ({ state }) => state === "new" || state === "changed",
  );
  return [
    ...findings,
    ...neverUsedWarnings(credentials.body as CredentialView[]).map(warn),
    ...held.map(({ id, state }) =>
      warn(`The tool ${id} is ${state}, and held. Read it with \`propylon tools list\`, and accept it.`),
    ),
  ];
}

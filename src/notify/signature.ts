import { createHmac } from "node:crypto";

/** The headers of Standard Webhooks, whose libraries take a `whsec_` secret as base64 and can verify these. */
export async function signedHeaders(
  secret: string,
  id: string,
  now: number,
  body: Iterable<string> | AsyncIterable<string>,
): Promise<Record<string, string>> {
  const key = secret.startsWith("whsec_") ? Buffer.from(secret.slice("whsec_".length), "base64") : secret;
  const timestamp = String(Math.floor(now / 1000));
  const hmac = createHmac("sha256", key).update(`${id}.${timestamp}.`);
  for await (const piece of body) hmac.update(piece);
  return { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${hmac.digest("base64")}` };
}

import { request } from "../lib/net/request.ts";
import { readWithin } from "../lib/text/bytes.ts";

const TIMEOUT_MS = 5000;
const MAX_BYTES = 1024 * 1024;

/** Reads a small JSON document from an address that the settings name. It follows no redirect. */
export async function fetchJson(url: string): Promise<unknown> {
  const { statusCode, body } = await request(url, {
    headers: { accept: "application/json" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (statusCode !== 200) {
    await body.dump();
    throw new Error(`it answered ${statusCode}`);
  }
  const text = await readWithin(body, MAX_BYTES, () => new Error(`its answer is larger than ${MAX_BYTES} bytes`));
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error("its answer is not JSON", { cause });
  }
}

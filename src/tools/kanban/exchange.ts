import { messageOf } from "../../contracts/errors.ts";
import { request } from "../../contracts/request.ts";
import { parseObject } from "../../json/shapes.ts";
import { type JsonObject, stringifyJson } from "../../json/value.ts";

/** Why the dashboard gave no usable answer. Its message never quotes the dashboard's own words. */
export class DashboardFault extends Error {
  /** As the `health` tool words it: `http_<code>` or `error:<class>`. */
  readonly code: string;
  /** Whether the dashboard may have acted on the request. */
  readonly mayHaveActed: boolean;

  constructor(code: string, message: string, { mayHaveActed = false } = {}) {
    super(message);
    this.code = code;
    this.mayHaveActed = mayHaveActed;
  }
}

export interface Exchange {
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** Makes it a POST. */
  readonly body?: JsonObject | undefined;
  readonly signal: AbortSignal;
  readonly maxBytes: number;
}

export interface Reply {
  readonly status: number;
  /** Undefined unless the body is a JSON object. The dashboard answers any path that it does not know with a page. */
  readonly json: JsonObject | undefined;
  /** The `name=value` of each cookie that it sets. */
  readonly cookies: readonly string[];
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT/;

/** One request. It follows no redirect, so a credential goes nowhere but to the address in the settings. */
export async function exchange({ url, headers, body, signal, maxBytes }: Exchange): Promise<Reply> {
  try {
    const response = await request(url, {
      method: body ? "POST" : "GET",
      headers: { ...headers, accept: "application/json", ...(body && { "content-type": "application/json" }) },
      body: body ? stringifyJson(body) : null,
      signal,
    });
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response.body) {
      size += chunk.length;
      if (size > maxBytes) throw tooLarge(maxBytes);
      chunks.push(chunk);
    }
    const cookies = [response.headers["set-cookie"] ?? []].flat().map((cookie) => cookie.replace(/;.*/s, ""));
    return { status: response.statusCode, json: parseObject(Buffer.concat(chunks).toString()), cookies };
  } catch (error) {
    if (error instanceof DashboardFault) throw error;
    const mayHaveActed = !NEVER_CONNECTED.test(String(Object(error).code));
    const kind = signal.aborted ? "Timeout" : mayHaveActed ? "ReadError" : "ConnectError";
    throw new DashboardFault(`error:${kind}`, `The dashboard did not answer (${messageOf(error)}).`, { mayHaveActed });
  }
}

export const TOO_LARGE = "error:TooLarge";

const tooLarge = (maxBytes: number) =>
  new DashboardFault(TOO_LARGE, `The dashboard's answer is larger than ${maxBytes} bytes (limits.result_bytes).`, {
    mayHaveActed: true,
  });

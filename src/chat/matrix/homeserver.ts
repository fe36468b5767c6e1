import { setTimeout } from "node:timers/promises";
import type { MatrixSettings } from "../../config/schema/matrix.ts";
import { messageOf, PropylonError } from "../../core/index.ts";
import { parseObject } from "../../lib/json/parse.ts";
import { request } from "../../lib/net/request.ts";
import { readWithin } from "../../lib/text/bytes.ts";

const REQUEST_TIMEOUT_MS = 15_000;
const MAX_RATE_LIMIT_MS = 10_000;
const RATE_LIMIT_TRIES = 5;
/** Well over a page of 100 events of 64 KiB. Without it, a homeserver could fill the memory that every call needs. */
const MAX_ANSWER = 32 * 1024 * 1024;

type Method = "GET" | "POST" | "PUT";

/** The homeserver answered, and the answer was no. */
export class MatrixError extends PropylonError {
  readonly status: number;
  readonly body: { errcode?: string; error?: string; retry_after_ms?: number; session?: string };

  constructor(what: string, status: number, body: MatrixError["body"]) {
    const words = [status, body.errcode, body.error].filter(Boolean).join(" ").slice(0, 200);
    super(status >= 500 || status === 429 ? "unavailable" : "failed", `The homeserver refused ${what}: ${words}`);
    this.status = status;
    this.body = body;
  }
}

export interface Login {
  readonly user: string;
  readonly device: string;
  readonly token: string;
}

/** One request to the client-server API, below `/_matrix/client/v3`. A `body` that is a string is JSON already. */
export type Homeserver = <Answer>(method: Method, path: string, body?: unknown, waitMs?: number) => Promise<Answer>;

/** A template for paths, which escapes each value. */
export function path(parts: TemplateStringsArray, ...values: readonly string[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export function homeserverAt(url: string, token?: string, signal?: AbortSignal): Homeserver {
  async function ask(method: Method, path: string, body: unknown, waitMs: number) {
    try {
      const response = await request(`${url}/_matrix/client/v3${path}`, {
        method,
        headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
        body: typeof body === "string" ? body : JSON.stringify(body),
        headersTimeout: waitMs + REQUEST_TIMEOUT_MS,
        bodyTimeout: waitMs + REQUEST_TIMEOUT_MS,
        signal,
      });
      const tooLarge = () => new Error(`its answer is larger than ${MAX_ANSWER} bytes`);
      return { status: response.statusCode, text: await readWithin(response.body, MAX_ANSWER, tooLarge) };
    } catch (cause) {
      throw new PropylonError("unavailable", `No homeserver answers at ${url} (${messageOf(cause)}).`, { cause });
    }
  }

  return async (method, path, body, waitMs = 0) => {
    for (let tries = 1; ; tries++) {
      const { status, text } = await ask(method, path, body, waitMs);
      const answer = parseObject(text, JSON.parse);
      if (!answer) throw new PropylonError("unavailable", `${url} answered ${status}, and not as a homeserver does.`);
      if (status < 300) return answer as never;
      const error = new MatrixError(`${method} /${path.split(/[/?]/)[1]}`, status, answer);
      const pauseMs = error.body.retry_after_ms ?? 1000;
      if (status !== 429 || pauseMs > MAX_RATE_LIMIT_MS || tries === RATE_LIMIT_TRIES) throw error;
      await setTimeout(pauseMs, undefined, { signal });
    }
  };
}

export type Account = Pick<MatrixSettings, "homeserver" | "user" | "password">;

export function passwordProof({ user, password }: Account) {
  return { type: "m.login.password", identifier: { type: "m.id.user", user }, password };
}

/** Makes a new device. */
export async function logIn(account: Account, deviceName: string, signal?: AbortSignal): Promise<Login> {
  const server = homeserverAt(account.homeserver, undefined, signal);
  const answer = await server<{ user_id: string; device_id: string; access_token: string }>("POST", "/login", {
    ...passwordProof(account),
    initial_device_display_name: deviceName,
  });
  return { user: answer.user_id, device: answer.device_id, token: answer.access_token };
}

/** Does `work` on a login that publishes no keys and is gone afterwards, so the gateway's device is not disturbed. */
export async function visit<T>(account: Account, work: (server: Homeserver, login: Login) => Promise<T>): Promise<T> {
  const login = await logIn(account, "Propylon (command line)");
  const server = homeserverAt(account.homeserver, login.token);
  try {
    return await work(server, login);
  } finally {
    await server("POST", "/logout", {}).catch(() => {});
  }
}

import type { Readable } from "node:stream";
import type * as Undici from "undici";
import type { Signal } from "../async/index.ts";
import { merge } from "../merge.ts";
import { loginIn } from "./login-in.ts";

const failuresToConnect = new WeakSet<Error>();
let loading: ReturnType<typeof load> | undefined;

async function load() {
  const [undici, { openPool }] = await Promise.all([import("undici"), import("./open-pool.ts")]);
  // Not the global dispatcher: by now that may be the one of Node's own, older undici.
  const dispatcher = new undici.Agent({ factory: openPool });
  dispatcher.on("connectionError", (_origin, _targets, why) => failuresToConnect.add(why));
  return { undici, dispatcher };
}

type Options = Omit<NonNullable<Parameters<typeof Undici.request<null>>[1]>, "headers" | "signal"> & {
  readonly signal?: Signal;
  readonly headers?: Readonly<Record<string, string | undefined>>;
};

/**
 * undici's `request`, loaded at its first use, since it takes more memory than any other library of ours. A login in the
 * URL is sent unless there is an `Authorization` header. It goes through the environment's proxy.
 */
export async function request(
  url: string | URL,
  { headers = {}, ...options }: Options = {},
): Promise<Undici.Dispatcher.ResponseData> {
  loading ??= load();
  const { undici, dispatcher } = await loading;
  const target = new URL(url);
  const login = loginIn(target);
  const sendsLogin = login && !Object.keys(headers).some((name) => name.toLowerCase() === "authorization");
  return undici.request(target, {
    dispatcher,
    ...options,
    // It asks no more of a signal than that.
    signal: options.signal as AbortSignal | undefined,
    headers: sendsLogin ? { ...headers, authorization: login } : headers,
  });
}

/** `fetch` by the same way, for libraries that take one. */
export async function proxiedFetch(url: string | URL, init?: object): Promise<Response> {
  loading ??= load();
  const { undici, dispatcher } = await loading;
  return (await undici.fetch(url, { ...init, dispatcher })) as unknown as Response;
}

interface Sent {
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body: string | Buffer | null;
}

/**
 * The same request, which leaves only if `check` passes once there is a connection. undici asks an iterable for the body
 * at that moment, and writes nothing, not even the headers, until it has it.
 */
export function sentAfter<T extends Sent>(check: () => Promise<void>, options: T) {
  const whole = options.body ?? "";
  const headers = merge(options.headers, { "content-length": String(Buffer.byteLength(whole)) });
  // Its types leave iterables out, though its documentation has them.
  return { ...options, headers, body: after(check, whole) as unknown as Readable };
}

async function* after<T>(check: () => Promise<void>, value: T): AsyncGenerator<T> {
  await check();
  yield value;
}

/**
 * Whether this error of `request` proves that nothing was sent: there was no connection, or no valid request to write.
 * A list of codes could not tell, since EHOSTUNREACH and TLS's errors also end connections that have carried a request.
 */
export const neverLeft = (error: unknown): boolean =>
  error instanceof Error && (failuresToConnect.has(error) || error.name === "InvalidArgumentError");

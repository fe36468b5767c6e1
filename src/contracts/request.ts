import type * as Undici from "undici";

let loading: Promise<{ undici: typeof Undici; dispatcher: Undici.Agent }> | undefined;

/** undici's `request`, loaded at its first use, since it takes more memory than any other library of ours. */
export async function request(
  url: string | URL,
  options?: Parameters<typeof Undici.request<null>>[1],
): Promise<Undici.Dispatcher.ResponseData> {
  // Not the global dispatcher: by now that may be the one of Node's own, older undici.
  loading ??= import("undici").then((undici) => ({ undici, dispatcher: new undici.Agent() }));
  const { undici, dispatcher } = await loading;
  return undici.request(url, { dispatcher, ...options });
}

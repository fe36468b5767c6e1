import {
  keepPreviousData,
  type QueryClient,
  type QueryState,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { useRef } from "react";
import { parseJson } from "../../src/lib/json/parse.ts";

export class ApiError extends Error {
  /** 0 when nothing answered. */
  readonly status: number;
  /** It was a change, and it may have been made all the same. */
  readonly isOutcomeUnknown: boolean;

  constructor(status: number, message: string, isOutcomeUnknown = false) {
    super(message);
    this.status = status;
    this.isOutcomeUnknown = isOutcomeUnknown;
  }
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

/** `path` with the fields of `query` that have a value. */
export function withQuery(path: string, query: Query): string {
  const fields = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(fields.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/** How long the gateway may stay silent. One that has stalled still takes connections, so nothing else would end a request. */
const MAX_SILENCE_MS = 10_000;
/** A browser does not tell how far an upload has come, so it is given the time that this speed would need. */
const MIN_BYTES_PER_MS = 20;

const NO_ANSWER = "The gateway does not answer. Check that it is running, and that you are online.";

/**
 * One request to `/api`. A file is sent as its bytes, and any other body as JSON. The answer goes through `parseJson`,
 * because an approver must see every digit.
 */
export async function api<Result>(method: "GET" | "POST" | "DELETE", path: string, body?: object): Promise<Result> {
  const sent = method === "POST" && {
    headers: { "content-type": body instanceof Blob ? "application/octet-stream" : "application/json" },
    body: body instanceof Blob ? body : JSON.stringify(body ?? {}),
  };
  const isChange = method !== "GET";
  const uploadMs = body instanceof Blob ? body.size / MIN_BYTES_PER_MS : 0;
  const { ok, status, text } = await fetchText(`/api${path}`, { method, ...sent }, uploadMs).catch(() => {
    throw new ApiError(0, NO_ANSWER, isChange);
  });
  if (ok) return parseJson(text) as Result;
  const message = messageIn(text);
  if (message) throw new ApiError(status, message);
  // A proxy that gives up on the gateway has already passed the request on.
  throw new ApiError(status, `The gateway, or a proxy, answered ${status}.`, isChange && status >= 500);
}

/** Gives up after a silence, and not after a fixed time, so that a long answer can come over a slow line. */
async function fetchText(url: string, request: RequestInit, uploadMs: number) {
  const silence = new AbortController();
  const giveUpIn = (ms: number) => setTimeout(() => silence.abort(), ms);
  let timer = giveUpIn(MAX_SILENCE_MS + uploadMs);
  const watched = new TransformStream({
    transform(chunk, onward) {
      clearTimeout(timer);
      timer = giveUpIn(MAX_SILENCE_MS);
      onward.enqueue(chunk);
    },
  });
  try {
    const { ok, status, body } = await fetch(url, { ...request, signal: silence.signal });
    return { ok, status, text: await new Response(body?.pipeThrough(watched)).text() };
  } finally {
    clearTimeout(timer);
  }
}

export const isOutcomeUnknown = (error: Error | null) => error instanceof ApiError && error.isOutcomeUnknown;

function messageIn(text: string): string | undefined {
  try {
    return JSON.parse(text).error.message;
  } catch {
    return undefined;
  }
}

export const LIVE_MS = 2000;

interface Reading<Result> {
  /** How often to read it again while the page is in view; false for never. */
  readonly every?: number | false | ((result: Result | undefined) => number | false);
  /** Whether to go on showing the last result while another path loads, as for a change of filter. */
  readonly smooth?: boolean;
  /** Never show what an earlier visit read. */
  readonly fresh?: boolean;
}

const isStale = ({ data, error }: QueryState) => data !== undefined && error !== null;

/** The oldest thing on show that could not be read again, if there is one. */
export function oldestStale(client: QueryClient): QueryState | undefined {
  const shown = client.getQueryCache().findAll({ type: "active" });
  const stale = shown.map(({ state }) => state).filter(isStale);
  return stale.sort((one, other) => one.dataUpdatedAt - other.dataUpdatedAt)[0];
}

export function useApi<Result>(path: string, { every = LIVE_MS, smooth = false, fresh = false }: Reading<Result> = {}) {
  return useQuery<Result>({
    queryKey: [path],
    queryFn: () => api<Result>("GET", path),
    refetchInterval({ state }) {
      // Or what is read only once would stay out of date for good.
      if (isStale(state)) return LIVE_MS;
      return typeof every === "function" ? every(state.data) : every;
    },
    placeholderData: smooth ? keepPreviousData : undefined,
    ...(fresh && { gcTime: 0 }),
  });
}

/** A change. Once it is answered, it stays pending until everything on show has been read again. */
export function useAction<Input = void, Result = unknown>(act: (input: Input) => Promise<Result>) {
  const client = useQueryClient();
  // A button is disabled only at the next render, and a second press can come sooner.
  const isBusy = useRef(false);
  const action = useMutation({
    mutationFn: act,
    async onSettled(_result, error) {
      const reading = client.invalidateQueries();
      // A gateway that did not answer this will not answer those either, and the operator must hear of it now.
      if (!isOutcomeUnknown(error)) await reading;
      isBusy.current = false;
    },
  });
  const mutate: typeof action.mutate = (...given) => {
    if (isBusy.current) return;
    isBusy.current = true;
    action.mutate(...given);
  };
  return { ...action, mutate };
}

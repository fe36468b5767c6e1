import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useRef } from "react";
import { parseJson } from "../../src/lib/json/parse.ts";

export class ApiError extends Error {
  /** 0 when nothing answered. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

/** `path` with the fields of `query` that have a value. */
export function withQuery(path: string, query: Query): string {
  const fields = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const text = new URLSearchParams(fields.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/**
 * One request to `/api`. A file is sent as its bytes, and any other body as JSON. The answer goes through `parseJson`,
 * because an approver must see every digit.
 */
export async function api<Result>(method: "GET" | "POST" | "DELETE", path: string, body?: object): Promise<Result> {
  const sent = method === "POST" && {
    headers: { "content-type": body instanceof Blob ? "application/octet-stream" : "application/json" },
    body: body instanceof Blob ? body : JSON.stringify(body ?? {}),
  };
  const response = await fetch(`/api${path}`, { method, ...sent }).catch(() => {
    throw new ApiError(0, "The gateway does not answer. Check that it is running, and that you are online.");
  });
  const text = await response.text();
  if (response.ok) return parseJson(text) as Result;
  throw new ApiError(response.status, messageIn(text) ?? `The gateway, or a proxy, answered ${response.status}.`);
}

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
}

export function useApi<Result>(path: string, { every = LIVE_MS, smooth = false }: Reading<Result> = {}) {
  return useQuery<Result>({
    queryKey: [path],
    queryFn: () => api<Result>("GET", path),
    refetchInterval: typeof every === "function" ? ({ state }) => every(state.data) : every,
    placeholderData: smooth ? keepPreviousData : undefined,
  });
}

/** A change. Whether or not it works, it is pending until everything on show has been read again. */
export function useAction<Input = void, Result = unknown>(act: (input: Input) => Promise<Result>) {
  const client = useQueryClient();
  // A button is disabled only at the next render, and a second press can come sooner.
  const isBusy = useRef(false);
  const action = useMutation({
    mutationFn: act,
    onSettled: () => client.invalidateQueries().finally(() => (isBusy.current = false)),
  });
  const mutate: typeof action.mutate = (...given) => {
    if (isBusy.current) return;
    isBusy.current = true;
    action.mutate(...given);
  };
  return { ...action, mutate };
}

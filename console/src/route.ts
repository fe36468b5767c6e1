import { useSyncExternalStore } from "react";
import { type Query, withQuery } from "./api.ts";

/** `#/page/id?query`. Everything that a link should carry lives here, filters included. */
export interface Route {
  readonly page: string;
  readonly id: string | undefined;
  readonly query: Readonly<Record<string, string | undefined>>;
}

function onHashChange(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(onHashChange, () => location.hash);
  const [path = "", search = ""] = hash.replace(/^#\/?/, "").split("?");
  const [page, id] = path.split("/");
  // An id goes into a path of /api, where a dot or an escape could lead to another route.
  const safeId = id?.replace(/[^\w-]/g, "-");
  return { page: page || "inbox", id: safeId || undefined, query: Object.fromEntries(new URLSearchParams(search)) };
}

export const linkTo = (path: string, query: Query = {}) => withQuery(`#/${path}`, query);

export function goTo(path: string, query: Query = {}): void {
  location.hash = linkTo(path, query);
}

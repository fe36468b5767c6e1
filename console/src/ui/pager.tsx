import { linkTo, useRoute } from "../route.ts";

export interface Paged<Item> {
  readonly items: readonly Item[];
  readonly next: number | string | null;
}

export function Pager({ next, oldestFirst = false }: { next: number | string | null; oldestFirst?: boolean }) {
  const { page: list, id, query } = useRoute();
  const page = id ? `${list}/${id}` : list;
  if (next === null && !query.before) return null;
  return (
    <nav className="inline end" aria-label="Pages">
      {query.before && (
        <a className="button" href={linkTo(page, { ...query, before: undefined })}>
          {oldestFirst ? "Oldest" : "Newest"}
        </a>
      )}
      {next !== null && (
        <a className="button" href={linkTo(page, { ...query, before: next })} onClick={() => scrollTo(0, 0)}>
          {oldestFirst ? "Newer" : "Older"}
        </a>
      )}
    </nav>
  );
}

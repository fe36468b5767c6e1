import { linkTo, useRoute } from "../route.ts";

/** A page of a list that runs from newest to oldest. */
export interface Paged<Item> {
  readonly items: readonly Item[];
  readonly next: number | string | null;
}

export function Pager({ next }: { next: number | string | null }) {
  const { page, query } = useRoute();
  if (next === null && !query.before) return null;
  return (
    <nav className="inline end" aria-label="Pages">
      {query.before && (
        <a className="button" href={linkTo(page, { ...query, before: undefined })}>
          Newest
        </a>
      )}
      {next !== null && (
        <a className="button" href={linkTo(page, { ...query, before: next })} onClick={() => scrollTo(0, 0)}>
          Older
        </a>
      )}
    </nav>
  );
}

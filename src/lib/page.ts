/** `found` was asked for with room for one more than `limit`, which tells whether another page follows. */
export function cutPage<Item, Cursor>(found: readonly Item[], limit: number, cursorOf: (item: Item) => Cursor) {
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { items: found.slice(0, limit), next: last === undefined ? null : cursorOf(last) };
}

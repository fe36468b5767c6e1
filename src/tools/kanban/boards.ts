import { isJsonObject } from "../../lib/json/index.ts";
import { admits } from "../../lib/text/wildcard.ts";
import type { Dashboard } from "./dashboard.ts";

export const isAllowed = (boards: readonly string[], board: string): boolean =>
  /^[a-z0-9][a-z0-9_-]{0,63}$/.test(board) && admits(boards, board);

export const hasWildcard = (boards: readonly string[]): boolean => boards.some((board) => board.includes("*"));

/** The slugs that the settings allow. The dashboard is asked only if a wildcard has to be filled in. */
export async function allowedBoards(boards: readonly string[], dashboard: Dashboard, signal: AbortSignal) {
  const existing = hasWildcard(boards) ? [(await dashboard.ask("/boards", signal)).boards].flat() : [];
  const slugs = existing.flatMap((board) => (isJsonObject(board) ? String(board.slug) : []));
  return [...new Set([...boards, ...slugs])].filter((slug) => isAllowed(boards, slug));
}

/** Whether Hermes would leave a triage card alone. By default it rewrites, assigns and starts one within a minute. */
export async function cardsStayQueued(dashboard: Dashboard, signal: AbortSignal): Promise<boolean> {
  return (await dashboard.ask("/orchestration", signal)).auto_decompose === false;
}

export const AUTO_DECOMPOSE_FIX = "Set `kanban.auto_decompose: false` in Hermes's config.yaml.";

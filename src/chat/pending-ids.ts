import type { Approvals } from "../writes/approvals.ts";

const MAX_PENDING = 1000;

/** The requests that wait for a person, oldest first. Only their ids are kept, since each may be large. */
export async function pendingIds(approvals: Approvals): Promise<string[]> {
  const ids: string[] = [];
  for await (const { id } of (await approvals.page({ states: ["pending"], limit: MAX_PENDING })).writes)
    ids.unshift(id);
  return ids;
}

// Changes to a home that an operator makes, and no job.
import { under } from "../../audit/entry.ts";
import type { Tx } from "../../audit/run-changes.ts";
import type { Context } from "../../context.ts";
import type { Db } from "../../store/store.ts";
import type { HomeFile } from "./merge.ts";
import { addVersion, type HomeChange, type HomeLayout, type HomeName, readHome, versionsOf } from "./versions.ts";

/** Makes the change, with its entry. Undefined if it changes nothing. */
export function changeHome(
  { log, clock }: Pick<Context, "log" | "clock">,
  { name, layout, operator }: { name: HomeName; layout: HomeLayout; operator: string },
  make: (tx: Tx) => Promise<{ changes: HomeChange[]; undoes?: number }>,
) {
  return log.commit(async (tx) => {
    const { changes, undoes = null } = await make(tx);
    const version = await addVersion(tx, name, layout, changes, { operator, undoes, written_at: clock.now() });
    if (version === undefined) return undefined;
    const reason = undoes === null ? "import" : "undo";
    tx.record({ event: "home.changed", ...under(name), agent: name.agent, operator, reason, version });
    return versionsOf(tx.db, name).executeTakeFirst();
  });
}

/** What it is to import files: memory is added to, and any other file replaced. */
export async function asImport(
  db: Db,
  name: HomeName,
  layout: HomeLayout,
  added: readonly { path: string; after: HomeFile | undefined }[],
): Promise<{ changes: HomeChange[] }> {
  const now = (await readHome(db, name)).files;
  // As a change from nothing, memory is merged with what is there.
  const baseOf = (path: string, isRemoved: boolean) =>
    layout.instructs(path) || isRemoved ? now.get(path) : undefined;
  return { changes: added.map(({ path, after }) => ({ path, before: baseOf(path, !after), after })) };
}

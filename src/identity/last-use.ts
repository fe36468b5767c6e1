import type { Context } from "../context.ts";
import { prepared } from "../store/prepared.ts";
import { repeat } from "../store/repeat-task.ts";

const SAVE_EVERY_MS = 60_000;

const saveUse = prepared((db, use: { id: string; last_used_at: number }) =>
  db
    .insertInto("credential_uses")
    .values(use)
    .onConflict((conflict) =>
      conflict
        .column("id")
        .doUpdateSet({ last_used_at: use.last_used_at })
        .where("credential_uses.last_used_at", "<", use.last_used_at),
    ),
);

/** What a credential's last refusal is noted under, beside its last use. */
export const refusalOf = (id: string) => `refused:${id}`;

export type LastUse = ReturnType<typeof trackLastUse>;

/** When each credential was last used. A call pays for no commit: uses are saved once a minute, and a first use at once. */
export function trackLastUse(context: Context) {
  const { store, log, clock } = context;
  const latest = new Map<string, number>();
  const saved = new Map<string, number>();

  async function save(): Promise<void> {
    const unsaved = [...latest].filter(([id, time]) => saved.get(id) !== time);
    if (unsaved.length === 0) return;
    await log.commit(async ({ db }) => {
      for (const [id, last_used_at] of unsaved) await saveUse(db, { id, last_used_at });
    });
    for (const [id, time] of unsaved) saved.set(id, time);
  }

  const saving = repeat(context, { name: "save when credentials were last used", everyMs: SAVE_EVERY_MS, run: save });

  return {
    note(id: string): void {
      const first = !latest.has(id);
      latest.set(id, clock.now());
      if (first) saving.wake();
    },

    async all(): Promise<ReadonlyMap<string, number>> {
      const uses = new Map(latest);
      for (const { id, last_used_at } of await store.read.selectFrom("credential_uses").selectAll().execute())
        uses.set(id, Math.max(last_used_at, uses.get(id) ?? 0));
      return uses;
    },

    start: saving.start,

    async stop(): Promise<void> {
      await saving.stop();
      await save().catch(() => {});
    },
  };
}

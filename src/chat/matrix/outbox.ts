import type { Tx } from "../../audit/run-changes.ts";
import type { Db } from "../../store/store.ts";
import { assignCode } from "./codes.ts";

export const OUTBOX_TOPIC = "matrix-outbox";

export type Notice =
  | { readonly kind: "request"; readonly writeId: string }
  /** Posted as a reply to the request, if that was posted. */
  | { readonly kind: "outcome"; readonly writeId: string; readonly text: string }
  | { readonly kind: "answer"; readonly eventId: string; readonly text: string }
  /** Gathered up, and posted at most every `news_seconds`. */
  | { readonly kind: "news"; readonly text: string };

export interface Waiting {
  readonly subject: string;
  readonly position: number;
  readonly notice: Notice;
}

/** Queues a notice in place of any unposted one on the same subject, so that a flapping server is one line. */
export async function queue({ db, announce }: Tx, subject: string, notice: Notice): Promise<void> {
  const { last } = await db
    .selectFrom("matrix_outbox")
    .select(({ fn }) => fn.max<number | null>("position").as("last"))
    .executeTakeFirstOrThrow();
  const row = { position: (last ?? 0) + 1, notice: JSON.stringify(notice) };
  await db
    .insertInto("matrix_outbox")
    .values({ subject, ...row })
    .onConflict((conflict) => conflict.column("subject").doUpdateSet(row))
    .execute();
  announce(OUTBOX_TOPIC);
}

export async function queueRequest(tx: Tx, writeId: string): Promise<void> {
  await assignCode(tx.db, writeId);
  await queue(tx, `request ${writeId}`, { kind: "request", writeId });
}

/** Oldest first. */
export async function waitingNotices(db: Db): Promise<Waiting[]> {
  const rows = await db.selectFrom("matrix_outbox").selectAll().orderBy("position").execute();
  return rows.map((row) => ({ ...row, notice: JSON.parse(row.notice) }));
}

/** Leaves a notice that was replaced while these were being posted. */
export async function dequeue(db: Db, done: readonly Waiting[]): Promise<void> {
  for (const { subject, position } of done)
    await db.deleteFrom("matrix_outbox").where("subject", "=", subject).where("position", "=", position).execute();
}

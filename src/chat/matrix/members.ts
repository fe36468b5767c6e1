// Who is in the approvals room is part of who has authority, so each change is on record as those of the settings are.
import { storable } from "../../audit/entry.ts";
import type { Tx } from "../../audit/run-changes.ts";
import { readFact, writeFact } from "../../store/facts.ts";
import { membersOf } from "./room.ts";
import type { MatrixSession } from "./session.ts";
import type { RoomEvent } from "./sync.ts";

const FACT = "matrix members";
const STANDINGS = new Map<unknown, string>([
  ["join", "member"],
  ["invite", "invited"],
]);

/** One line a person, such as `member @ann:example.com`. */
type Known = { readonly room: string; readonly lines: readonly string[] };

function linesFor(user: string, membership: unknown): string[] {
  const standing = STANDINGS.get(membership);
  return standing ? [storable(`${standing} ${user}`)] : [];
}

/** Records the room as it is now, where its events cannot tell: for a new device, and in a room that is new to us. */
export async function recordMembers({ server, room, store, log }: MatrixSession, isNewDevice: boolean): Promise<void> {
  if (!isNewDevice && (await readFact<Known>(store.read, FACT))?.room === room) return;
  const lines = [...(await membersOf(server, room))].flatMap(([user, membership]) => linesFor(user, membership));
  await log.commit((tx) => record(tx, room, () => lines));
}

/** Event by event, so that someone who came and went between two syncs is on record too. */
export function recordChanges({ room, log }: MatrixSession, events: readonly RoomEvent[]): Promise<void> {
  return log.commit(async (tx) => {
    for (const { state_key: user = "", content, sender } of events) {
      const others = (lines: readonly string[]) => lines.filter((line) => !line.endsWith(storable(` ${user}`)));
      await record(tx, room, (lines) => [...others(lines), ...linesFor(user, content.membership)], storable(sender));
    }
  });
}

async function record(tx: Tx, room: string, change: (lines: readonly string[]) => string[], by?: string) {
  const before = (await readFact<Known>(tx.db, FACT))?.lines ?? [];
  const lines = change(before);
  await writeFact(tx.db, FACT, { room, lines } satisfies Known);
  const gained = lines.filter((line) => !before.includes(line));
  const lost = before.filter((line) => !lines.includes(line));
  if (gained.length + lost.length > 0) tx.record({ event: "matrix.members_changed", room, gained, lost, by });
}

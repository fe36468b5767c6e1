import { type Homeserver, path } from "./homeserver.ts";

const LONG_POLL_MS = 30_000;
// A change of members ends the long poll, since there may now be someone to post to.
const TIMELINE = { types: ["m.room.encrypted", "m.room.message", "m.room.member"], limit: 50 };
const NOTHING = { not_types: ["*"] };

export interface RoomEvent {
  readonly type: string;
  readonly event_id: string;
  readonly sender: string;
  /** In a change of members: whose. */
  readonly state_key?: string;
  readonly content: Readonly<Record<string, unknown>>;
}

export interface KeyNews {
  readonly to_device?: { events?: unknown[] };
  readonly device_lists?: { changed?: string[]; left?: string[] };
  readonly device_one_time_keys_count?: Record<string, number>;
  readonly device_unused_fallback_key_types?: string[];
}

interface Timeline {
  readonly events?: RoomEvent[];
  readonly limited?: boolean;
  readonly prev_batch?: string;
}

type Answer = KeyNews & { next_batch: string; rooms?: { join?: Record<string, { timeline?: Timeline }> } };

export interface Synced {
  readonly next: string;
  readonly keys: KeyNews;
  /** Everything that happened in the room, oldest first. */
  readonly events: readonly RoomEvent[];
}

/**
 * Waits for what comes after `since`; without one, it only finds the present. Asking tells the homeserver that it may
 * drop the room keys that it delivered up to `since`, so those must be on disk first.
 */
export async function sync(server: Homeserver, room: string, since?: string): Promise<Synced> {
  const filter = JSON.stringify({
    presence: NOTHING,
    account_data: NOTHING,
    room: { rooms: [room], timeline: TIMELINE, state: NOTHING, ephemeral: NOTHING, account_data: NOTHING },
  });
  const query = new URLSearchParams({ filter, ...(since && { since, timeout: String(LONG_POLL_MS) }) });
  const { next_batch, rooms, ...keys } = await server<Answer>("GET", `/sync?${query}`, undefined, LONG_POLL_MS);
  if (!since) return { next: next_batch, keys, events: [] };

  const { events = [], limited, prev_batch } = rooms?.join?.[room]?.timeline ?? {};
  const gap = limited && prev_batch ? await between(server, room, since, prev_batch) : [];
  return { next: next_batch, keys, events: [...gap, ...events] };
}

/** A sync holds only the newest events. Without the rest, chatter could push a decision out of sight. */
async function between(server: Homeserver, room: string, start: string, to: string): Promise<RoomEvent[]> {
  const events: RoomEvent[] = [];
  for (let from = start; ; ) {
    const query = new URLSearchParams({ dir: "f", from, to, limit: "100", filter: JSON.stringify(TIMELINE) });
    const page = await server<{ chunk: RoomEvent[]; end?: string }>("GET", `${path`/rooms/${room}/messages`}?${query}`);
    events.push(...page.chunk);
    if (page.end === undefined || page.end === from) return events;
    from = page.end;
  }
}

import type { Context } from "../../context.ts";
import { type Operator, PropylonError, type Service } from "../../core/index.ts";
import { digestJson } from "../../lib/json/index.ts";
import { repeat } from "../../store/repeat-task.ts";
import type { Offers } from "./offers.ts";
import { enabledServers, isHeld, type Pin, readPins, replacePins, stateOf } from "./pin.ts";
import { PINS_TOPIC, updatePins } from "./update-pins.ts";

export interface Pins extends Service {
  of(server: string): readonly Pin[];
  /** As `updatePins`. Once it resolves, `of` shows the result. */
  note(server: string, offers?: Offers): Promise<void>;
  /**
   * A list that this process has noted before is passed over, or two replicas that see different versions of a server
   * would overwrite each other for ever. After this, the next one counts again.
   */
  forgetLists(): void;
  /** With a `digest`, only that very definition is accepted. */
  accept(pin: Pin, operator: Operator, digest?: string): Promise<Pin>;
}

/** The pins, which live in the database for all replicas, and this process's copy of them. */
export function createPins(context: Context, onChange: () => void): Pins {
  const { store, log, settings } = context;
  const copies = new Map<string, { revision: number; pins: Pin[] }>();
  const lastLists = new Map<string, string | undefined>();

  async function catchUp(): Promise<void> {
    for (const { server, revision } of await store.read.selectFrom("pinned_servers").selectAll().execute()) {
      const isBehind = () => (copies.get(server)?.revision ?? 0) < revision;
      if (!isBehind()) continue;
      const pins = await readPins(store.read, server);
      if (!isBehind()) continue;
      copies.set(server, { revision, pins });
      onChange();
    }
  }
  const { start, stop } = repeat(context, { name: "read the pins", everyMs: 5000, topic: PINS_TOPIC, run: catchUp });

  return {
    start,
    stop,
    of: (server) => copies.get(server)?.pins ?? [],

    forgetLists: () => lastLists.clear(),

    async note(server, offers) {
      const list = offers && digestJson([...offers].map(([tool, { digest }]) => [tool, digest]));
      if (list !== undefined && list === lastLists.get(server)) return;
      await log.commit((tx) => updatePins(tx, enabledServers(settings.current), server, offers));
      lastLists.set(server, list);
      await catchUp();
    },

    async accept({ name, server }, operator, digest) {
      const accepted = await log.commit(async (tx) => {
        const pin = (await readPins(tx.db, server)).find((candidate) => candidate.name === name);
        if (!pin?.offered)
          throw new PropylonError("conflict", `${server} no longer lists ${name}, so there is nothing to accept.`);
        const { offered } = pin;
        if (digest !== undefined && digest !== offered.digest) {
          const message = `${name} is not what that digest describes; it may have changed again. Nothing was accepted. Look at it anew.`;
          throw new PropylonError("conflict", message);
        }
        if (!isHeld(pin)) return pin;
        const next = { ...pin, pinned: offered };
        await replacePins(tx.db, server, [pin], [next]);
        const about = {
          server,
          tool: name,
          reason: stateOf(pin),
          digest: offered.digest,
          content: { definition: offered.definition },
        };
        tx.record({ event: "tool.accepted", operator: operator.name, ...about });
        tx.announce(PINS_TOPIC);
        return next;
      });
      await catchUp();
      return accepted;
    },
  };
}

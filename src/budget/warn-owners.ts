import { type Entry, under } from "../audit/entry.ts";
import type { Context } from "../context.ts";
import { type Owner, roundedDollars, type Service, toNanos, toUsd } from "../core/index.ts";
import { readFact, writeFact } from "../store/facts.ts";
import { repeat } from "../store/repeat-task.ts";
import type { Db } from "../store/store.ts";
import { accountKeysOf, actorAccount, callerAccount, readAccount } from "./accounts.ts";

const SHARE = 0.8;
const GATHER_MS = 250;

const money = { unit: "cost", scale: toNanos, say: (nanos: number) => roundedDollars(toUsd(nanos)) } as const;
const tokens = {
  unit: "tokens",
  scale: Number,
  say: (count: number) => `${count.toLocaleString("en")} tokens`,
} as const;

const LIMITS = [
  { limit: "day_usd", ...money, isActors: false },
  { limit: "actor_day_usd", ...money, isActors: true },
  { limit: "day_tokens", ...tokens, isActors: false },
] as const;

/**
 * Records `budget.warned` when an owner has used most of a daily limit. It hears of spending from committed entries and
 * looks a moment later, so no call waits for it. A look that a crash cuts off is made up for at that owner's next call.
 */
export function warnOwners(context: Context): Service {
  const { settings, store, log, clock } = context;
  const spenders = new Map<string, Owner>();

  async function dueFor(db: Db, owner: Owner) {
    const keys = accountKeysOf({ owner, job: null }, clock.now());
    const due = [];
    for (const { limit, unit, scale, say, isActors } of LIMITS) {
      const set = settings.current.callers.get(owner.caller)?.limits[limit];
      if (!set) continue;
      const [most, used] = [scale(set), (await readAccount(db, (isActors ? actorAccount : callerAccount)(keys)))[unit]];
      const fact = `warned:${JSON.stringify([limit, owner.caller, isActors ? owner.actor : ""])}`;
      // An owner who answers a warning by raising the limit is warned of the new one too.
      const occasion = `${keys.day} ${set}`;
      if (used < SHARE * most || (await readFact(db, fact)) === occasion) continue;
      const who = isActors && owner.actor ? `${owner.caller} for ${owner.actor}` : owner.caller;
      const message = `${Math.floor((100 * used) / most)}% of today's limit is used: ${say(used)} of ${say(most)}, by ${who} (${limit}). At the limit its work stops until midnight UTC.`;
      due.push({ limit, fact, occasion, message });
    }
    return due;
  }

  function hear({ caller = "", actor = "", event, cost_usd }: Entry): void {
    if (event !== "model.called" && !(event === "tool.called" && cost_usd)) return;
    const limits = settings.current.callers.get(caller)?.limits;
    if (!LIMITS.some(({ limit }) => limits?.[limit])) return;
    if (spenders.size === 0) task.setAlarm(GATHER_MS);
    spenders.set(`${caller}\n${actor}`, { caller, actor });
  }

  const task = repeat(context, {
    name: "warn owners of their daily limits",
    everyMs: 60_000,
    wakeOn: () => [log.onEntry(hear)],
    async run() {
      const owners = [...spenders.values()];
      spenders.clear();
      for (const owner of owners) {
        if ((await dueFor(store.read, owner)).length === 0) continue;
        await log.commit(async (tx) => {
          for (const { limit, fact, occasion, message } of await dueFor(tx.db, owner)) {
            await writeFact(tx.db, fact, occasion);
            tx.record({ event: "budget.warned", ...under({ owner }), limit, content: { message } });
          }
        });
      }
    },
  });
  return task;
}

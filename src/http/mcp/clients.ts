import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import type { Owner } from "../../core/index.ts";
import type { Abortable } from "../../lib/async/index.ts";
import type { RequestId } from "./rpc.ts";

/**
 * Names one legacy client. Its session id is random and stored nowhere, so none is ever unknown or expired. It only
 * tells apart an owner's clients, which all number their requests alike.
 */
export function clientOf({ caller, actor }: Owner, session: string | undefined): string {
  return `${caller}\n${actor}\n${session?.slice(0, 128) ?? ""}`;
}

interface Open {
  readonly client: string;
  readonly id: RequestId;
  readonly request: Abortable;
  /** Its place in the list. */
  at: number;
}

/** The little that this process knows of legacy clients: their open requests, and the log level that each has set. */
export class LegacyClients {
  /** Not a Map, for the reason that `Rpc` gives. Few requests are ever cancelled, so a search may be slow. */
  readonly #open: Open[] = [];
  /** Clients leave without notice, so only the latest are remembered. One that is forgotten gets no log messages. */
  readonly logLevels = new LRUCache<string, string>({ max: 1000 });

  /** Lets `cancel` reach a request until the returned function is called, once. */
  track(client: string, id: RequestId, request: Abortable): () => void {
    const open = { client, id, request, at: this.#open.length };
    this.#open.push(open);
    return () => {
      const last = this.#open.pop() as Open;
      if (last !== open) this.#open[open.at] = Object.assign(last, { at: open.at });
    };
  }

  cancel(client: string, id: RequestId): void {
    const [meant, another] = this.#open.filter((open) => open.client === client && isDeepStrictEqual(open.id, id));
    // Clients that send no session id can share a request id, and then there is no telling whose request is meant.
    if (!another) meant?.request.abort();
  }
}

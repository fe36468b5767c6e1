import { LRUCache } from "lru-cache";
import type { Owner } from "../../core/index.ts";
import type { Abortable } from "../../lib/async/index.ts";
import { stringifyJson } from "../../lib/json/index.ts";
import type { RequestId } from "./rpc.ts";

/**
 * Names one legacy client. Its session id is random and stored nowhere, so none is ever unknown or expired. It only
 * tells apart an owner's clients, which all number their requests alike.
 */
export function clientOf({ caller, actor }: Owner, session: string | undefined): string {
  return `${caller}\n${actor}\n${session?.slice(0, 128) ?? ""}`;
}

/** The little that this process knows of legacy clients: their open requests, and the log level that each has set. */
export class LegacyClients {
  readonly #open = new Map<string, Abortable[]>();
  /** Clients leave without notice, so only the latest are remembered. One that is forgotten gets no log messages. */
  readonly logLevels = new LRUCache<string, string>({ max: 1000 });

  /** Lets `cancel` reach a request until the returned function is called. */
  track(client: string, id: RequestId, request: Abortable): () => void {
    const key = keyOf(client, id);
    const requests = this.#open.get(key) ?? [];
    this.#open.set(key, requests);
    requests.push(request);
    return () => {
      requests.splice(requests.indexOf(request), 1);
      if (requests.length === 0) this.#open.delete(key);
    };
  }

  cancel(client: string, id: RequestId): void {
    const requests = this.#open.get(keyOf(client, id));
    // Clients that send no session id can share a request id, and then there is no telling whose request is meant.
    if (requests?.length === 1) requests[0]?.abort();
  }
}

const keyOf = (client: string, id: RequestId) => `${client}\n${stringifyJson(id)}`;

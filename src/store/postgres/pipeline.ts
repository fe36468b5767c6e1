import type { CompiledQuery, QueryResult } from "kysely";
import type pg from "pg";
import { deferred } from "../../lib/async/index.ts";
import type { Db } from "../store.ts";
import { kyselyOver } from "./dialect.ts";
import { type Plans, RoundTrip, type Statement } from "./round-trip.ts";

/** Statements on one connection. Those that are sent in one tick share a round trip. */
export interface Pipeline {
  /** For statements that may come only once, or change the tables: no plan is kept of them. */
  readonly db: Db;
  send(query: CompiledQuery): Promise<QueryResult<object>>;
  /** Sends a statement whose answer nobody needs. */
  post(query: CompiledQuery): void;
  /** Resolves once all that has been posted so far is answered, and rejects with the first error. */
  posted(): Promise<unknown>;
}

const onTheWire = (value: unknown) =>
  value === null || value === undefined ? null : Buffer.isBuffer(value) ? value : String(value);

export function createPipeline(client: pg.Client): Pipeline {
  const plans: Plans = { kept: new Map(), made: 0 };
  let gathered: Statement[] = [];
  let unanswered: Promise<unknown>[] = [];
  let lastTrip: Promise<unknown> = Promise.resolve();

  function flush(): void {
    const trip = new RoundTrip(gathered, plans);
    gathered = [];
    lastTrip = lastTrip.then(() => client.query(trip).ended.promise);
  }

  function run(query: CompiledQuery, keepsPlan: boolean): Promise<QueryResult<object>> {
    // Here, since a value that threw in mid-trip would leave the connection waiting for ever.
    const values = query.parameters.map(onTheWire);
    const answer = deferred<QueryResult<object>>();
    if (gathered.push({ sql: query.sql, values, keepsPlan, answer }) === 1) setImmediate(flush);
    return answer.promise;
  }

  const send: Pipeline["send"] = (query) => run(query, true);

  return {
    db: kyselyOver((query) => run(query, false)),
    send,
    post(query) {
      const answer = send(query);
      // Its failure is met in `posted`, perhaps after Node would have ended the process for it.
      answer.catch(() => {});
      unanswered.push(answer);
    },
    posted() {
      const all = Promise.all(unanswered);
      unanswered = [];
      return all;
    },
  };
}

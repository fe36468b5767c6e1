// The driver's own pipeline has the server answer each statement by itself, which costs more than most of ours take to run.
import type { QueryResult } from "kysely";
import type pg from "pg";
import { type Deferred, deferred } from "../../lib/async/index.ts";
import { isConnectionLoss, parserOf } from "./connections.ts";
import { resultOf } from "./dialect.ts";

/** The server keeps a plan for each, for as long as the connection lasts. */
const MAX_NAMED = 500;

/** The error for a plan whose table has other columns now, as after another replica's migration. */
const OUTDATED_PLAN = "0A000";

/** What a statement is rejected with when one before it, in the same round trip, has failed. */
export class Skipped extends Error {}

export interface Statement {
  readonly sql: string;
  readonly values: (string | Buffer | null)[];
  readonly keepsPlan: boolean;
  readonly answer: Deferred<QueryResult<object>>;
}

interface Plan {
  /** What the server knows it by. Empty for one that it does not keep. */
  readonly name: string;
  /** Those of its rows, once the server has described them. */
  columns?: readonly pg.FieldDef[];
}

/** The statements that the server keeps, by their text. */
export interface Plans {
  readonly kept: Map<string, Plan>;
  made: number;
}

/** A query of the driver's that is many statements, in the extended protocol, with one Sync at the end. The driver calls its methods. */
export class RoundTrip implements pg.Submittable {
  readonly ended = deferred<void>();
  /** Those that have no answer yet, the last one first. An answer is let go as soon as it is given. */
  readonly #open: Statement[];
  /** Their plans, in the same order. */
  readonly #planned: Plan[] = [];
  readonly #plans: Plans;
  readonly #newlyNamed: string[] = [];
  #rows: object[] = [];

  constructor(statements: readonly Statement[], plans: Plans) {
    this.#open = statements.toReversed();
    this.#plans = plans;
  }

  submit(connection: pg.Connection): void {
    connection.stream.cork();
    for (const statement of this.#open.toReversed()) {
      const plan = (statement.keepsPlan && this.#plans.kept.get(statement.sql)) || this.#parse(connection, statement);
      connection.bind({ statement: plan.name, values: statement.values }, true);
      if (!plan.columns) connection.describe({ type: "P" }, true);
      connection.execute(null, true);
      this.#planned.push(plan);
    }
    this.#planned.reverse();
    connection.sync();
    connection.stream.uncork();
  }

  #parse(connection: pg.Connection, { sql, keepsPlan }: Statement): Plan {
    const plans = this.#plans;
    const plan = { name: keepsPlan && plans.made < MAX_NAMED ? `s${plans.made++}` : "" };
    connection.parse({ name: plan.name, text: sql, types: [] }, true);
    if (plan.name) {
      plans.kept.set(sql, plan);
      this.#newlyNamed.push(sql);
    }
    return plan;
  }

  handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
    (this.#planned.at(-1) as Plan).columns = fields;
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const cells = (this.#planned.at(-1)?.columns ?? []).map(({ name, dataTypeID }, index) => {
      const text = fields[index] ?? null;
      return [name, text === null ? null : parserOf(dataTypeID)(text)];
    });
    this.#rows.push(Object.fromEntries(cells));
  }

  /** The text is a command and some numbers, of which the last counts its rows: "INSERT 0 1". */
  handleCommandComplete({ text }: { text: string }): void {
    const words = text.split(" ");
    const result = resultOf({ command: words[0] ?? "", rowCount: Number(words.at(-1)), rows: this.#rows });
    this.#rows = [];
    (this.#planned.pop() as Plan).columns ??= [];
    this.#open.pop()?.answer.resolve(result);
  }

  handleError(error: Error): void {
    // The server may have skipped their Parse.
    for (const sql of this.#newlyNamed) this.#plans.kept.delete(sql);
    if ("code" in error && error.code === OUTDATED_PLAN) this.#plans.kept.clear();
    const [failed, ...skipped] = this.#open.toReversed();
    failed?.answer.reject(error);
    const cause = isConnectionLoss(error) ? error : new Skipped("An earlier statement failed.", { cause: error });
    for (const { answer } of skipped) answer.reject(cause);
    this.ended.resolve();
  }

  handleReadyForQuery(): void {
    this.ended.resolve();
  }
}

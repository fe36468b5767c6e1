// Building a query costs several times what SQLite takes to run it. So those that every call makes are built once.
import type { Compilable, CompiledQuery, QueryResult } from "kysely";
import type { Db } from "./store.ts";
import type { Tables } from "./tables/index.ts";

const ROWS_PER_INSERT = 32;

/** Stands in for a value while a query is built. */
class Slot {
  readonly index: number;

  constructor(index: number) {
    this.index = index;
  }
}

/**
 * Returns a function that runs the query with its values. `build` is called once for each dialect, with stand-ins
 * that it may hand to the builder and must not look at.
 */
export function prepared<Values extends unknown[], Row>(
  build: (db: Db, ...values: Values) => Compilable<Row>,
): (db: Db, ...values: Values) => Promise<QueryResult<Row>> {
  const byDialect = new Map<unknown, CompiledQuery<Row>>();
  return (db, ...values) => {
    const dialect = db.getExecutor().adapter.constructor;
    const { sql, query, queryId, parameters } = remembered(byDialect, dialect, () =>
      build(db, ...(values.map((_, index) => new Slot(index)) as Values)).compile(),
    );
    const bound = parameters.map((parameter) => (parameter instanceof Slot ? values[parameter.index] : parameter));
    return db.executeQuery({ sql, query, queryId, parameters: bound });
  };
}

type Statement = (db: Db, ...values: unknown[]) => Promise<QueryResult<unknown>>;

/** Returns a function that inserts rows. They must all have the same keys, in the same order. */
export function preparedInsert<Table extends keyof Tables>(table: Table) {
  const byShape = new Map<string, Statement>();
  return async (db: Db, rows: readonly Tables[Table][]): Promise<void> => {
    const columns = Object.keys(rows[0] ?? {});
    for (let at = 0; at < rows.length; at += ROWS_PER_INSERT) {
      const some = rows.slice(at, at + ROWS_PER_INSERT);
      const insert = remembered(byShape, `${some.length} ${columns}`, () =>
        prepared((db, ...slots) => db.insertInto(table).values(some.map(() => takeRow(columns, slots)) as never)),
      );
      const values: unknown[] = [];
      for (const row of some) values.push(...Object.values(row));
      await insert(db, ...values);
    }
  };
}

/** Returns a function that sets `changes` on the rows that have the values in `where`, and says how many there were. */
export function preparedUpdate<Table extends keyof Tables>(table: Table) {
  const byShape = new Map<string, Statement>();
  return async (db: Db, changes: Partial<Tables[Table]>, where: Partial<Tables[Table]>): Promise<number> => {
    const [changed, tested] = [Object.keys(changes), Object.keys(where)];
    const update = remembered(byShape, `${changed} ${tested}`, () =>
      prepared((db, ...slots) =>
        db
          .updateTable(table as keyof Tables)
          .set(takeRow(changed, slots))
          .where((filter) => filter.and(takeRow(tested, slots))),
      ),
    );
    const { numAffectedRows } = await update(db, ...Object.values(changes), ...Object.values(where));
    return Number(numAffectedRows);
  };
}

const takeRow = (columns: readonly string[], slots: unknown[]) =>
  Object.fromEntries(columns.map((column) => [column, slots.shift()]));

function remembered<Key, Value>(known: Map<Key, Value>, key: Key, make: () => Value): Value {
  let value = known.get(key);
  if (value === undefined) {
    value = make();
    known.set(key, value);
  }
  return value;
}

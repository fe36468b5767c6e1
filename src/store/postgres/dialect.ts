import type { ColumnDefinitionNode, CompiledQuery, DatabaseConnection, QueryResult } from "kysely";
import {
  DataTypeNode,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  RawNode,
} from "kysely";
import type pg from "pg";
import type { Db } from "../store.ts";

/** SQLite's integers have 64 bits, and its text sorts by bytes. With these, one migration means the same on both. */
const AS_IN_SQLITE: Partial<Record<string, string>> = { integer: "bigint", text: 'text collate "C"' };

class Compiler extends PostgresQueryCompiler {
  protected override visitColumnDefinition(node: ColumnDefinitionNode): void {
    const type = DataTypeNode.is(node.dataType) && AS_IN_SQLITE[node.dataType.dataType];
    super.visitColumnDefinition(type ? { ...node, dataType: RawNode.createWithSql(type) } : node);
  }
}

/** Shared, since each rehearsal would spend more on making one than on all else. */
const compiler = new Compiler();

export const resultOf = ({
  command,
  rowCount,
  rows,
}: Pick<pg.QueryResult, "command" | "rowCount" | "rows">): QueryResult<object> => ({
  rows,
  numAffectedRows: /^(INSERT|UPDATE|DELETE)$/.test(command) ? BigInt(rowCount ?? 0) : undefined,
});

/** Kysely over any way of running a statement. Connections are the caller's business. */
export function kyselyOver(run: (query: CompiledQuery) => Promise<QueryResult<object>>): Db {
  const connection = { executeQuery: run } as DatabaseConnection;
  const db: Db = new Kysely({
    dialect: {
      createDriver: () => Object.assign(new DummyDriver(), { acquireConnection: async () => connection }),
      createAdapter: () => new PostgresAdapter(),
      createQueryCompiler: () => compiler,
      createIntrospector: (over) => new PostgresIntrospector(over),
    },
  });
  // Its way to the driver is a dozen promises, which a query that is already compiled can do without.
  db.executeQuery = (query) => connection.executeQuery("compile" in query ? query.compile() : query);
  return db;
}

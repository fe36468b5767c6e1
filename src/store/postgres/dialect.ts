import {
  type ColumnDefinitionNode,
  DataTypeNode,
  Kysely,
  PostgresDialect,
  type PostgresPool,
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

class Dialect extends PostgresDialect {
  override createQueryCompiler() {
    return new Compiler();
  }
}

/** Kysely over any way of running a statement. Connections are the caller's business. */
export function kyselyOver(query: (sql: string, values: unknown[]) => Promise<pg.QueryResult>): Db {
  const client = { query, release() {} };
  const pool = { connect: async () => client, end: async () => {} } as unknown as PostgresPool;
  return new Kysely({ dialect: new Dialect({ pool }) });
}

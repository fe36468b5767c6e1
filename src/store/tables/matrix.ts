export type MatrixTables = Record<never, never>;

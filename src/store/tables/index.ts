import type { AuditTables } from "./audit.ts";
import type { BudgetTables } from "./budget.ts";
import type { IdentityTables } from "./identity.ts";
import type { JobsTables } from "./jobs.ts";
import type { MatrixTables } from "./matrix.ts";
import type { MemoryTables } from "./memory.ts";
import type { PinsTables } from "./pins.ts";
import type { WritesTables } from "./writes.ts";

/**
 * Today's tables, in types that both databases share. Times are epoch milliseconds, money is in nanos, and a flag is
 * 0 or 1. Text from outside is stored as JSON, since PostgreSQL takes no NUL and neither takes half a surrogate pair.
 */
export interface Tables
  extends AuditTables,
    BudgetTables,
    IdentityTables,
    JobsTables,
    MatrixTables,
    MemoryTables,
    PinsTables,
    WritesTables {
  migrations: { number: number };
}

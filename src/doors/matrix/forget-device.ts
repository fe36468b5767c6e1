import type { Db } from "../../store/store.ts";

/**
 * For a restored database. Its crypto store is behind what the device has since sent, and would use message keys a
 * second time; its codes may since have been answered. The gateway logs in anew, and posts pending requests again.
 */
export async function forgetMatrixDevice(db: Db): Promise<void> {
  for (const table of ["matrix_device", "matrix_requests", "matrix_outbox"] as const)
    await db.deleteFrom(table).execute();
}

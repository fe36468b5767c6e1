import { HermesError, type RunsApi } from "./runs-api.ts";

/** Runs that a gateway, now gone, left on an attached Hermes. Each is kept until Hermes has answered its stop. */
export function createOrphans(onStopped: () => void) {
  const runIds = new Set<string>();
  return {
    add: (runId: string) => void runIds.add(runId),

    async stopAll(api: RunsApi): Promise<void> {
      for (const runId of runIds) {
        try {
          await api.stop(runId);
          onStopped();
        } catch (error) {
          if (!(error instanceof HermesError) || error.status === undefined) return;
        }
        runIds.delete(runId);
      }
    },
  };
}

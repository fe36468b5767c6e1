import { Notice } from "../../ui/states.tsx";
import { Message } from "../../ui/text.tsx";

// Only the answer that starts a job has its warnings, and they are for whoever started it.
const byJob = new Map<string, readonly string[]>();

export const keepWarnings = (jobId: string, warnings: readonly string[]) => byJob.set(jobId, warnings);

export function StartWarnings({ jobId }: { jobId: string }) {
  const warnings = byJob.get(jobId) ?? [];
  if (warnings.length === 0) return null;
  return (
    <Notice tone="wait" title="It was started with less than you asked for">
      {warnings.map((warning) => (
        <Message key={warning}>{warning}</Message>
      ))}
    </Notice>
  );
}

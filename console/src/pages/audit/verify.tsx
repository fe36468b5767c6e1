import type { LogView } from "../../../../src/http/admin/routes/audit/proofs.ts";
import { useApi } from "../../api.ts";

/** The command that checks a downloaded file, offline. */
export function Verify({ file, checkpoint }: { file: string; checkpoint?: string }) {
  const key = useApi<LogView>("/audit", { every: false }).data?.key ?? "KEY";
  return (
    <pre className="command">
      propylon audit verify {file} {checkpoint && `--checkpoint ${checkpoint} `}--key '{key}'
    </pre>
  );
}

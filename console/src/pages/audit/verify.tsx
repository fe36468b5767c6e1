import type { LogView } from "../../../../src/http/admin/routes/audit/proofs.ts";
import { useApi } from "../../api.ts";
import { Copy } from "../../ui/copy.tsx";
import { Loaded } from "../../ui/states.tsx";

/** The command that checks a downloaded file, offline. */
export function Verify({ file, checkpoint }: { file: string; checkpoint?: string }) {
  const files = checkpoint ? `${file} --checkpoint ${checkpoint}` : file;
  return (
    <Loaded query={useApi<LogView>("/audit", { every: false })}>
      {({ command, key }) => (
        <Command line={`${command} audit verify ${files} --key '${key}'`}>
          {command === "propylon"
            ? "Run it in the folder with what you downloaded."
            : "Save what you download in your clone of Propylon, and run it there."}
        </Command>
      )}
    </Loaded>
  );
}

function Command({ line, children }: { line: string; children: string }) {
  return (
    <>
      <pre className="command">{line}</pre>
      <div className="inline">
        <Copy text={line} />
        <span className="soft small">{children}</span>
      </div>
    </>
  );
}

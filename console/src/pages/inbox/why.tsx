import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { Words } from "../../ui/text.tsx";
import { meaningOf } from "./meaning.ts";

/** Why a person decides, where there is more to say than that it is a write. */
export function Why({ write }: { write: ApprovalView }) {
  const why = write.rule?.reason ?? meaningOf(write).why;
  if (!why || !write.needs_approval) return null;
  return (
    <p>
      <strong>Why a person decides: </strong>
      <Words>{why}</Words>
    </p>
  );
}

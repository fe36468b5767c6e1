import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { api, useApi } from "../../api.ts";
import { goTo, linkTo, useRoute } from "../../route.ts";
import type { Paged } from "../../ui/pager.tsx";
import { Name } from "../../ui/text.tsx";
import { WriteBadge } from "./inbox.tsx";

/** After a decision, opens the oldest request that is still this operator's to decide. With none, the page stays. */
export async function openNext(decidedId: string): Promise<void> {
  const here = location.hash;
  const path = "/approvals?state=pending&oldest_first=true&brief=true";
  const { items = [] } = await api<Paged<ApprovalView>>("GET", path).catch(() => ({ items: undefined }));
  const next = items.find((write) => write.may_decide);
  if (next && location.hash === here) goTo(`inbox/${next.id}`, { after: decidedId });
}

/** Says that this is another request than the one just decided, and leads back to that. */
export function Previous() {
  const { after } = useRoute().query;
  return after && /^[0-9a-f]+$/.test(after) ? <Decided id={after} /> : null;
}

function Decided({ id }: { id: string }) {
  const write = useApi<ApprovalView>(`/approvals/${id}`).data;
  // It keeps its height while it loads, so that no button moves under a finger.
  return (
    <p className="inline small previous" role="status">
      This is the next request. The last:
      {write && (
        <>
          <a href={linkTo(`inbox/${id}`)}>
            <Name>{write.tool}</Name>
          </a>
          <WriteBadge write={write} />
        </>
      )}
    </p>
  );
}

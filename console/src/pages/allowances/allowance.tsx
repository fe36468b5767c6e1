import type { AllowanceView } from "../../../../src/http/admin/routes/allowances.ts";
import type { ApprovalView } from "../../../../src/http/admin/routes/approvals/views.ts";
import { useApi, withQuery } from "../../api.ts";
import { useRoute } from "../../route.ts";
import { Page, Section } from "../../ui/page.tsx";
import { type Paged, Pager } from "../../ui/pager.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import { Request } from "../inbox/inbox.tsx";
import { Cards } from "./allowances.tsx";

export function Allowance({ id }: { id: string }) {
  const { before } = useRoute().query;
  const uses = useApi<Paged<ApprovalView>>(
    withQuery("/approvals", { allowance_id: id, brief: true, limit: 50, before }),
  );
  return (
    <Page title="Allowance" back="Allowances" narrow>
      <Loaded query={useApi<AllowanceView>(`/allowances/${id}`)}>{(one) => <Cards allowances={[one]} />}</Loaded>
      <Section title="What it has approved">
        <Loaded query={uses}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty title="Nothing to show">
                Each call that it approves is listed here while its content is kept.
              </Empty>
            ) : (
              <ol className="requests">
                {items.map((write) => (
                  <Request key={write.id} write={write} />
                ))}
              </ol>
            )
          }
        </Loaded>
      </Section>
      <Pager next={uses.data?.next ?? null} />
    </Page>
  );
}

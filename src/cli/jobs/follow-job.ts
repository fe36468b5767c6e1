import type { Entry } from "../../audit/entry.ts";
import { PropylonError } from "../../core/index.ts";
import type { JobView } from "../../http/admin/routes/jobs/views.ts";
import { isOpen } from "../../jobs/job.ts";
import { eventsIn } from "../../lib/net/sse.ts";
import type { ApiClient } from "../command.ts";

/** Hands on each entry of a job's trail as it is made, and resolves with the job once it has ended. */
export async function followJob(api: ApiClient, id: string, onEntry: (entry: Entry) => void): Promise<JobView> {
  let job: JobView | undefined;
  const body = await api.stream("GET", `/jobs/${encodeURIComponent(id)}/events`);
  let cause: unknown;
  try {
    for await (const { event, data } of eventsIn(body)) {
      if (event === "entry") onEntry(JSON.parse(data));
      else job = JSON.parse(data);
    }
  } catch (error) {
    cause = error;
  }
  if (job && !isOpen(job)) return job;
  const message = `The gateway went away before the job ended. \`propylon jobs show ${id}\` tells what became of it.`;
  throw new PropylonError("unavailable", message, { cause });
}

import type { CallerSettings } from "../../config/schema/people.ts";
import type { RunRequest } from "../../jobs/agent-runtime.ts";
import { WORKSPACE } from "../../sandbox/start-sandbox.ts";

const MAX_NAMED = 50;

/** What a job's model is told of its sandbox. */
export function aboutSandbox(
  { files, grant }: RunRequest,
  caller: CallerSettings | undefined,
  hasNetwork: boolean,
): string {
  const given = files.given.slice(0, MAX_NAMED).map(({ name }) => name);
  const folders = Object.keys(caller?.folders ?? {}).map((name) => `/folders/${name}`);
  const open = [...(caller?.hosts ?? []), ...(grant.job.trigger?.hosts ?? [])];
  const hosts = open.length > 0 ? `These hosts are open: ${open.join(", ")}. Any other` : "Any host";
  return [
    `You work in a sandbox, in ${WORKSPACE}. The user gets the files that you leave there, and no others.`,
    given.length > 0 && `The user has put these files there: ${JSON.stringify(given)}.`,
    folders.length > 0 && `You can read these folders of the user's: ${folders.join(", ")}.`,
    hasNetwork
      ? `${hosts} waits for a person's approval, so use the network only where the task needs it.`
      : "There is no network.",
  ]
    .filter(Boolean)
    .join(" ");
}

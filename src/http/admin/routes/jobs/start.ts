import { z } from "zod";
import { defaultAgent } from "../../../../config/schema/agents.ts";
import type { Settings } from "../../../../config/settings.ts";
import type { Context } from "../../../../context.ts";
import { PropylonError } from "../../../../core/index.ts";
import { findLoose } from "../../../../jobs/files/blobs.ts";
import { givenFile, hasOneOf, inputOf, listOfFiles } from "../../../../jobs/files/inputs.ts";
import { jobFields, limitsIn } from "../../../../jobs/job-fields.ts";
import type { JobRequest } from "../../../../jobs/job-service.ts";
import { admits } from "../../../../lib/text/wildcard.ts";
import { listsTool } from "../../../../policy/scope.ts";
import { requestId } from "../../route.ts";

export const ownerFields = {
  agent: z.string().describe("Unset: `hermes`, or else the first agent."),
  caller: z.string().describe("Unset: the first that may delegate."),
  actor: z
    .string()
    .regex(/^[\x20-\x7e]{0,200}$/, "must be up to 200 printable ASCII characters")
    .describe("The end user, for a caller that has `actors`."),
};

const file = givenFile.extend({
  upload: z
    .string()
    .regex(/^[0-9a-f]{32}$/)
    .optional()
    .describe("Or the id of an upload."),
});

export const startBody = z
  .strictObject({
    ...jobFields,
    ...ownerFields,
    request_id: requestId,
    files: listOfFiles(file.refine(...hasOneOf("text", "base64", "upload"))),
  })
  .partial()
  .extend({ task: jobFields.task });

/** The request that an admin makes in a caller's name. */
export async function requestOf(body: z.output<typeof startBody>, { settings, store }: Context): Promise<JobRequest> {
  const { agent, owner } = ownerIn(body, settings.current, "No job was started");
  const files = (body.files ?? []).map(async ({ upload, ...given }) => {
    if (upload === undefined) return inputOf(given);
    const content = await findLoose(store.read, upload);
    if (!content) throw new PropylonError("invalid", `No job was started: the upload of ${given.name} has lapsed.`);
    return { name: given.name, content };
  });
  return {
    agent,
    owner,
    task: body.task,
    sessionId: body.session_id || undefined,
    files: await Promise.all(files),
    memory: body.memory_namespaces,
    ...limitsIn(body),
  };
}

/** The agent and the owner that an admin means. `lead` starts the message of an error. */
export function ownerIn(
  given: Partial<Record<keyof typeof ownerFields, string>>,
  { agents, callers }: Settings,
  lead: string,
) {
  const invalid = (problem: string) => new PropylonError("invalid", `${lead}: ${problem}`);
  const agent = given.agent ?? defaultAgent(agents);
  const entry = agent === undefined ? undefined : agents.get(agent);
  if (agent === undefined || !entry) throw invalid(noSuch("agent", agent, agents));

  const delegates = [...callers].find(([, { tools }]) => listsTool(tools, { name: `${agent}_execute_task` }));
  const caller = given.caller ?? (delegates ?? [...callers][0])?.[0];
  if (caller === undefined || !callers.has(caller)) throw invalid(noSuch("caller", caller, callers));

  const [actor, actors] = [given.actor ?? "", callers.get(caller)?.actors];
  if (actors ? !(actor && admits(actors, actor)) : actor) {
    const rule = actors ? `needs an actor that matches ${actors.join(", ")}` : "takes no actor";
    throw invalid(`${caller} ${rule} (callers.${caller}.actors).`);
  }
  return { agent, entry, owner: { caller, actor } };
}

function noSuch(kind: string, name: string | undefined, known: ReadonlyMap<string, unknown>): string {
  if (known.size === 0) return `the settings have no ${kind}. Add one under \`${kind}s\`.`;
  return `there is no ${kind} "${name}". Choose from: ${[...known.keys()].join(", ")}.`;
}

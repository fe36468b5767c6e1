import { z } from "zod";
import type { Ground } from "../../../audit/ground.ts";
import { rfc3339 } from "../../../contracts/time.ts";
import { readVersions } from "../../../tools/memory/notes.ts";
import { type Route, route } from "../route.ts";

const name = z.string().regex(/^\P{Cc}*$/u, "must hold no control character");

export function memoryRoutes({ store }: Ground): Route[] {
  return [
    route({
      method: "GET",
      path: "/memory",
      summary: "List the versions of one owner's note in one namespace, newest first",
      role: "admin",
      query: z.strictObject({
        caller: name,
        actor: name.default(""),
        namespace: z.string(),
        before: z.coerce.number().int().min(1).max(2e9).optional().describe("Only versions below this one."),
        limit: z.coerce.number().int().min(1).max(50).default(10),
      }),
      returns: z.array(
        z.object({
          version: z.int(),
          written_at: z.iso.datetime(),
          job_id: z.string().nullable(),
          content: z.string(),
        }),
      ),
      async handle({ query: { caller, actor, namespace, ...page } }) {
        const versions = await readVersions(store.read, { owner: { caller, actor }, namespace }, page);
        return versions.map(({ version, writtenAt, jobId, content }) => ({
          version,
          written_at: rfc3339(writtenAt),
          job_id: jobId,
          content,
        }));
      },
    }),
  ];
}

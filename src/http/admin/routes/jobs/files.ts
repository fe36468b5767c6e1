import { z } from "zod";
import type { Context } from "../../../../context.ts";
import { PropylonError } from "../../../../core/index.ts";
import { saveBlob } from "../../../../jobs/files/blobs.ts";
import type { Jobs } from "../../../../jobs/job-service.ts";
import { pictureTypeOf } from "../../../../lib/text/file-name.ts";
import { BYTES, type Route, route, Stream } from "../../route.ts";

const upload = z.object({
  id: z.string().describe("Give it as a file's `upload` when you start a job, within the hour."),
  bytes: z.int(),
  sha256: z.string(),
});

export type UploadView = z.output<typeof upload>;

export function fileRoutes(parts: Context & { jobs: Jobs }): Route[] {
  const { settings, jobs } = parts;

  async function* withinLimit(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    const most = settings.current.limits.job_files_bytes;
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > most)
        throw new PropylonError("too_large", `The file is larger than ${most} bytes (limits.job_files_bytes).`);
      yield chunk;
    }
  }

  return [
    route({
      method: "POST",
      path: "/uploads",
      summary: "Store a file for a job that is about to be started",
      role: "admin",
      takes: BYTES,
      returns: upload,
      async handle({ bytes }) {
        const { blob, ...facts } = await saveBlob(parts, withinLimit(bytes()));
        return { id: blob, ...facts };
      },
    }),
    route({
      method: "GET",
      path: "/jobs/:id/files/:name",
      summary: "Get a file that a job made. A / in its name is written %2F",
      role: "auditor",
      returns: BYTES,
      async handle({ param }) {
        const job = await jobs.get(param("id"));
        const file = job && (await jobs.file(job, param("name")));
        if (!file) throw new PropylonError("not_found", "That job has no such file, or it is no longer kept.");
        return new Stream(file.read(), pictureTypeOf(file.name) ?? BYTES, file.name.split("/").at(-1));
      },
    }),
  ];
}

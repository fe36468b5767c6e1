import { consoleUrl } from "../config/settings.ts";
import type { Context } from "../context.ts";
import { toUsd } from "../core/index.ts";
import type { Jobs } from "../jobs/job-service.ts";
import { rfc3339 } from "../lib/text/time.ts";
import type { News } from "./outbox.ts";
import type { Schedule } from "./schedule.ts";

/** JSON that is read out of the database as it is sent, since a job's files can be a hundred megabytes. */
export interface Body {
  readonly bytes: number;
  read(): AsyncIterable<string>;
}

/** Text, or a file that stands there in base64. */
type Piece = string | { readonly bytes: number; read(): AsyncIterable<Buffer> };

export async function bodyOf(
  { settings, jobs }: Pick<Context, "settings"> & { jobs: Jobs },
  { id, name, owner }: Schedule,
  news: News,
  time: number,
): Promise<Body> {
  const head = {
    event: news.event,
    time: rfc3339(time),
    schedule: { id, name },
    caller: owner.caller,
    actor: owner.actor || null,
  };
  if (news.event !== "job.ended")
    return joined([JSON.stringify({ ...head, reason: news.reason, error: news.message })]);

  const job = await jobs.get(news.jobId);
  if (!job) throw new Error("Its job is missing from the database");
  const facts = {
    ...head,
    job_id: job.id,
    state: job.state,
    reason: job.ending?.reason ?? null,
    error: job.ending?.detail ?? null,
    result: job.result,
    cost_usd: job.cost === null ? null : toUsd(job.cost),
    link: consoleUrl(settings.current, "jobs", job.id),
  };
  const pieces: Piece[] = [leftOpen(facts), ',"files":['];
  for (const [place, file] of (job.files?.files ?? []).entries()) {
    const stored = await jobs.file(job, file.name);
    pieces.push(place > 0 ? "," : "", leftOpen(file), ',"base64":', ...(stored ? ['"', stored, '"'] : ["null"]), "}");
  }
  return joined([...pieces, "]}"]);
}

/** An object's JSON, less its closing brace. */
const leftOpen = (fields: object) => JSON.stringify(fields).slice(0, -1);

function joined(pieces: readonly Piece[]): Body {
  const sizeOf = (piece: Piece) =>
    typeof piece === "string" ? Buffer.byteLength(piece) : 4 * Math.ceil(piece.bytes / 3);
  return {
    bytes: pieces.reduce((sum, piece) => sum + sizeOf(piece), 0),
    async *read() {
      for (const piece of pieces) yield* typeof piece === "string" ? [piece] : inBase64(piece.read());
    },
  };
}

/** Three bytes make four characters, so what is left over of one chunk goes with the next. */
async function* inBase64(chunks: AsyncIterable<Buffer>): AsyncIterable<string> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk]);
    const whole = bytes.length - (bytes.length % 3);
    rest = bytes.subarray(whole);
    yield bytes.toString("base64", 0, whole);
  }
  yield rest.toString("base64");
}

import { consoleUrl } from "../../config/settings.ts";
import { roundedDollars, toUsd } from "../../core/index.ts";
import { canResume, type JobReport, type JobState } from "../../jobs/job.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { clipped } from "../request-in-words.ts";
import type { ConnectedChat } from "./chat.ts";
import { BETWEEN_BLOCKS, type Block, type Message } from "./messenger.ts";
import { offerToResume } from "./offer-to-resume.ts";
import { splitText } from "./split-text.ts";

/** An agent must not be able to fill a chat, and bury a request in it. */
const MAX_MESSAGES = 10;
const MAX_FILES = 10;
const MAX_HEADING = 400;

const VERDICTS: Partial<Record<JobState, string>> = {
  failed: "The job did not finish.",
  cancelled: "The job was stopped.",
};

export type Part = { readonly message: Message } | { readonly file: string };

/** The messages and files that tell how a job ended. They are the same each time, so sending can go on where it stopped. */
export async function resultParts(chat: ConnectedChat, job: JobReport): Promise<Part[]> {
  const { messenger, settings } = chat;
  const { messageLength, uploadBytes } = messenger.limits;
  const heading = clipped(escapeLine(headingOf(job)), MAX_HEADING);
  const head: Block[] = heading ? [{ text: heading, style: "heading" }] : [];
  const pieces = splitText(wordsOf(job), messageLength - (heading && heading + BETWEEN_BLOCKS).length);
  const made = job.files?.files ?? [];
  const files = made.filter(({ bytes }) => bytes > 0 && bytes <= uploadBytes).slice(0, MAX_FILES);

  // Each piece is a quotation, which the agent cannot end. So its words never pass for the gateway's.
  const [first = [], ...others] = pieces.slice(0, MAX_MESSAGES).map((text): Block[] => [{ text, style: "quote" }]);
  const messages = [[...head, ...first], ...others].filter((blocks) => blocks.length > 0);
  const [unsent, unkept] = [made.length - files.length, job.files?.left_out.length ?? 0];
  const notes = [
    job.state === "completed" && job.result === null && "A job's answer expired before it could be sent.",
    pieces.length > MAX_MESSAGES && "The answer goes on, and is too long to send whole.",
    unsent > 0 && `Files that were not sent, as empty, too large or too many: ${unsent}.`,
    unkept > 0 && `Files that could not be kept: ${unkept}.`,
  ].filter(Boolean);
  const link = `In the console: ${consoleUrl(settings.current, "jobs", job.id)}`;
  return [
    ...messages.map((blocks) => ({ message: { blocks } })),
    ...files.map(({ name }) => ({ file: name })),
    ...(notes.length > 0 ? [{ message: { blocks: [{ text: [...notes, link].join("\n") }] } }] : []),
    ...(canResume(job) ? [{ message: await offerToResume(chat, job) }] : []),
  ];
}

/** An answer to a message needs none. */
function headingOf({ state, terms: { trigger }, cost }: JobReport): string {
  const verdict = VERDICTS[state] ?? "";
  if (!trigger?.schedule) return verdict;
  const price = cost === null ? "" : `, ${roundedDollars(toUsd(cost))}`;
  return `Schedule ${JSON.stringify(trigger.name)}${price}${verdict && `. ${verdict}`}`;
}

/** A failed job's result begins with why it failed. A cancelled one's is only what the agent had said. */
function wordsOf({ result, ending }: JobReport): string {
  const why = ending?.state === "cancelled" && (ending.reason ?? ending.operator) && ending.detail;
  return [why, result].filter(Boolean).join("\n\n");
}

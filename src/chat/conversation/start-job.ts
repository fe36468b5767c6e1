import { defaultAgent } from "../../config/schema/agents.ts";
import { Refusal } from "../../core/index.ts";
import { saveBlob } from "../../jobs/files/blobs.ts";
import type { InputFile } from "../../jobs/files/inputs.ts";
import { readOpenJobs } from "../../jobs/rows.ts";
import { fileNameFault } from "../../lib/text/file-name.ts";
import { type ConnectedChat, isFor, type User } from "./chat.ts";
import type { Reply } from "./inbox.ts";
import type { UserMessage } from "./messenger.ts";
import { sessionOf } from "./sessions.ts";

const WITHOUT_WORDS = "(I have sent you a file, with no message. Ask me what to do with it, unless that is plain.)";
const BEHIND_A_WAIT = "An earlier job of yours waits for a person. This one runs after it. /stop cancels both.";

const refusal = (reason: string, why: string) => new Refusal("denied", reason, `No job was started: ${why}`);

/** Makes one job of a message, or of an album's messages. Throws a `Refusal`. */
export async function startJob(chat: ConnectedChat, user: User, messages: readonly UserMessage[], reply: Reply) {
  const { settings, agents, jobs, service } = chat;
  const agent = user.agent ?? defaultAgent(settings.current.agents);
  if (agent === undefined)
    throw refusal("no_agent", "the gateway has no agent. Add one under `agents` in its settings.");
  const text = joined(messages, "text");
  const hasContent = joined(messages, "forwarded") || messages.some(({ attachments }) => attachments.length > 0);
  if (!text && !hasContent) throw refusal("unreadable", "that kind of message cannot be read. Send text or a file.");
  const takesFiles = agents.get(agent)?.sandboxed ?? false;
  if (hasContent && !takesFiles) {
    const why = `${agent} runs without a sandbox, and so takes no files or forwarded messages. Paste the text instead.`;
    throw refusal("limit_unenforceable", why);
  }

  const files = takesFiles ? await filesOf(chat, messages) : [];
  const sessionId = await sessionOf(chat, user);
  await jobs.accept(
    { agent, owner: user.owner, task: text || WITHOUT_WORDS, sessionId, files },
    {
      trigger: { deliver: [service], user: user.id, timezone: user.timezone },
      async onAccepted(tx) {
        const earlier = (await readOpenJobs(tx.db)).filter(
          (job) => job.sessionId === sessionId && isFor(chat, job, user),
        );
        await reply(tx, earlier.some((job) => job.waitingSince !== null) ? BEHIND_A_WAIT : undefined);
      },
    },
  );
}

const joined = (messages: readonly UserMessage[], part: "text" | "forwarded" | "repliedTo") =>
  messages.flatMap((message) => message[part]?.trim() || []).join("\n\n");

async function filesOf(chat: ConnectedChat, messages: readonly UserMessage[]): Promise<InputFile[]> {
  const { messenger, settings } = chat;
  const attachments = messages.flatMap((message) => message.attachments);
  const most = messenger.limits.downloadBytes;
  if (attachments.some(({ bytes = 0 }) => bytes > most))
    throw refusal("file_too_large", `a bot can fetch no file larger than ${Math.round(most / 2 ** 20)} MB.`);

  // In the task, someone else's words would count as the user's own: a host named there is read without asking.
  const quoted = { "forwarded-message.txt": joined(messages, "forwarded"), "replied-to.txt": messages[0]?.repliedTo };
  const files: InputFile[] = Object.entries(quoted).flatMap(([name, text]) =>
    text ? { name, content: Buffer.from(settings.redact(text)) } : [],
  );
  for (const attachment of attachments)
    files.push({
      name: freeName(attachment.name, files),
      content: await saveBlob(chat, messenger.download(attachment)),
    });
  return files;
}

function freeName(wanted: string, taken: readonly InputFile[]): string {
  const plain = wanted.toWellFormed().replace(/[/\\\p{Cc}\ufffd]/gu, "_");
  for (let copy = 1; ; copy++) {
    const numbered = copy === 1 ? plain : `${copy}-${plain}`;
    const name = fileNameFault(numbered) ? `file-${copy}${/\.\w{1,8}$/.exec(plain)?.[0] ?? ""}` : numbered;
    if (!taken.some((file) => file.name === name)) return name;
  }
}

// What Telegram delivers: https://core.telegram.org/bots/api#update
import { z } from "zod";
import type { Attachment, Incoming, UserMessage } from "../conversation/messenger.ts";
import type { BotApi } from "./bot-api.ts";

const id = z.number().transform(String);
const chat = z.object({ id, type: z.string().optional() });
const file = z.object({ file_id: z.string(), file_size: z.number().optional(), file_name: z.string().optional() });
const words = { text: z.string().optional(), caption: z.string().optional() };

const message = z.object({
  message_id: id,
  from: z.object({ id }),
  chat,
  ...words,
  media_group_id: z.string().optional(),
  forward_origin: z.unknown().optional(),
  reply_to_message: z.object(words).optional(),
  quote: z.object(words).optional(),
  location: z.object({ latitude: z.number(), longitude: z.number() }).optional(),
  /** One picture in several sizes. */
  photo: z.array(file.extend({ width: z.number() })).optional(),
  document: file.optional(),
  voice: file.optional(),
  audio: file.optional(),
  video: file.optional(),
  video_note: file.optional(),
});

const tap = z.object({
  id: z.string(),
  from: z.object({ id }),
  data: z.string(),
  message: z.object({ message_id: id, chat }),
});

/** One that we cannot read is passed over. Refusing it would have it delivered for ever, ahead of all others. */
const update = z.object({
  update_id: z.number(),
  message: message.optional().catch(undefined),
  callback_query: tap.optional().catch(undefined),
});

export type Update = z.output<typeof update>;

/** Tells Telegram that we have all below `offset`, and waits up to `timeout` seconds for more. */
export const getUpdates = (api: BotApi, offset: number | undefined, timeout: number, signal?: AbortSignal) =>
  api.call("getUpdates", { offset, timeout, allowed_updates: ["message", "callback_query"] }, z.array(update), signal);

export const offsetAfter = (updates: readonly Update[]): number | undefined =>
  updates.length > 0 ? Math.max(...updates.map((one) => one.update_id)) + 1 : undefined;

/** A private chat has its user's id. In a group, others would read the answers and could write the task's context. */
const isPrivate = (where: z.output<typeof chat>, user: string) =>
  where.id === user && (where.type ?? "private") === "private";

/** The id is not the update's: after a week of silence those start anew, at random, and could meet an old one. */
export function incomingOf({ message, callback_query: tap }: Update, bot: string): Incoming[] {
  if (message && isPrivate(message.chat, message.from.id))
    return [
      { id: `${bot}/${message.from.id}/${message.message_id}`, user: message.from.id, content: contentOf(message) },
    ];
  if (!tap || !isPrivate(tap.message.chat, tap.from.id)) return [];
  const content = { kind: "tap", tapId: tap.id, messageId: tap.message.message_id, data: tap.data } as const;
  return [{ id: `${bot}/tap/${tap.id}`, user: tap.from.id, content }];
}

type Message = z.output<typeof message>;

function contentOf(message: Message): UserMessage {
  const { location, forward_origin, media_group_id } = message;
  const place = location && `The place at latitude ${location.latitude}, longitude ${location.longitude}.`;
  const text = message.text ?? message.caption ?? place ?? "";
  const answered = message.quote ?? message.reply_to_message;
  return {
    kind: "message",
    ...(forward_origin ? { text: "", forwarded: text } : { text }),
    repliedTo: answered?.text ?? answered?.caption,
    attachments: attachmentsOf(message),
    album: media_group_id,
  };
}

const ENDINGS = { photo: ".jpg", document: "", voice: ".ogg", audio: "", video: ".mp4", video_note: ".mp4" };

function attachmentsOf(message: Message): Attachment[] {
  const files = { ...message, photo: message.photo?.toSorted((one, other) => other.width - one.width)[0] };
  return (Object.keys(ENDINGS) as (keyof typeof ENDINGS)[]).flatMap((kind) => {
    const found: z.output<typeof file> | undefined = files[kind];
    if (!found) return [];
    return {
      id: found.file_id,
      name: found.file_name ?? `${kind}-${message.message_id}${ENDINGS[kind]}`,
      bytes: found.file_size,
    };
  });
}

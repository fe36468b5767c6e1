import { z } from "zod";
import { type Clock, msSince, sleep } from "../../lib/async/index.ts";
import { BETWEEN_BLOCKS, faultOf, type Message, type Messenger, textOf } from "../conversation/messenger.ts";
import { clipped } from "../request-in-words.ts";
import { type BotApi, MAX_DOWNLOAD_BYTES } from "./bot-api.ts";
import { getUpdates, incomingOf, offsetAfter } from "./updates.ts";

const POLL_SECONDS = 30;
/** Between polls that bring nothing, should a server not hold them. */
const MIN_POLL_MS = 500;
const MAX_ALERT = 200;
const ENTITIES = { heading: "bold", quote: "blockquote", code: "pre" };
const anything = z.unknown();

export function telegramMessenger(api: BotApi, account: string, clock: Clock): Messenger {
  let offset: number | undefined;
  return {
    account,
    limits: { messageLength: 4096, downloadBytes: MAX_DOWNLOAD_BYTES, uploadBytes: 50_000_000 },

    async receive(keep, signal) {
      const [confirming, start] = [offset, clock.monotonic()];
      // An offset is sent once, and never stored. Update ids can start anew, and an old offset would discard those below it.
      offset = undefined;
      const updates = await getUpdates(api, confirming, POLL_SECONDS, signal);
      await keep(updates.flatMap((update) => incomingOf(update, account)));
      offset = offsetAfter(updates);
      if (updates.length === 0) await sleep(clock, MIN_POLL_MS - msSince(clock, start), signal);
    },

    async *download({ id }) {
      const { file_path } = await api.call("getFile", { file_id: id }, z.object({ file_path: z.string() }));
      yield* api.download(file_path);
    },

    async send(user, message) {
      const sent = z.object({ message_id: z.number() });
      return String((await api.call("sendMessage", { chat_id: Number(user), ...fieldsOf(message) }, sent)).message_id);
    },

    async edit(user, messageId, message) {
      const where = { chat_id: Number(user), message_id: Number(messageId) };
      await api.call("editMessageText", { ...where, ...fieldsOf(message) }, anything).catch((error) => {
        if (faultOf(error) !== "rejected" || !/not modified/.test(error.message)) throw error;
      });
    },

    upload: api.sendDocument,

    async showTyping(user) {
      await api.call("sendChatAction", { chat_id: Number(user), action: "typing" }, anything);
    },

    async answerTap(tapId, problem) {
      const alert = problem && { text: clipped(problem, MAX_ALERT), show_alert: true };
      await api.call("answerCallbackQuery", { callback_query_id: tapId, ...alert }, anything);
    },

    async offerCommands(described) {
      const commands = Object.entries(described).map(([command, description]) => ({ command, description }));
      await api.call("setMyCommands", { commands }, anything);
    },
  };
}

/** Styles go beside the text, by position, and there is no `parse_mode`. So no text can be read as markup. */
function fieldsOf({ blocks, buttons = [] }: Message) {
  let offset = 0;
  const entities = blocks.flatMap(({ text, style }) => {
    const entity = style ? { type: ENTITIES[style], offset, length: text.length } : [];
    offset += text.length + BETWEEN_BLOCKS.length;
    return entity;
  });
  const keyboard = buttons.map((row) => row.map(({ label, data }) => ({ text: label, callback_data: data })));
  return {
    text: textOf(blocks).toWellFormed(),
    entities,
    // For a preview Telegram fetches the address, which would let an agent send data out with nobody's tap.
    link_preview_options: { is_disabled: true },
    reply_markup: { inline_keyboard: keyboard },
  };
}

// The Bot API's requests and errors: https://core.telegram.org/bots/api#making-requests
import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { z } from "zod";
import { REDACTED } from "../../config/redactor.ts";
import type { TelegramSettings } from "../../config/schema/chat.ts";
import { messageOf } from "../../core/index.ts";
import { request } from "../../lib/net/request.ts";
import { readWithin } from "../../lib/text/bytes.ts";
import { escapeLine } from "../../lib/text/escape.ts";
import { ChatError, type Upload } from "../conversation/messenger.ts";

export const MAX_DOWNLOAD_BYTES = 20 * 2 ** 20;
const MAX_ANSWER_BYTES = 16 * 2 ** 20;
const MAX_DESCRIPTION = 300;
const SILENCE_MS = 30_000;
/** Telegram answers an upload only once it has passed the file on. */
const UPLOAD_SILENCE_MS = 300_000;

export const SHARED_BOT = "Two programs cannot share one bot";
export const NOT_END_TO_END =
  "Chats with a bot are not end-to-end encrypted: Telegram can read your messages, the answers, files and requests for approval.";

export type Bot = Pick<TelegramSettings, "token" | "api_url">;

const envelope = z.object({
  ok: z.boolean(),
  result: z.unknown().optional(),
  error_code: z.number().optional(),
  description: z.string().optional(),
  parameters: z.object({ retry_after: z.number().optional() }).optional(),
});

export type BotApi = ReturnType<typeof botApi>;

/** The token is in every URL. So no URL and no error of the HTTP client's leaves this file, only words without it. */
export function botApi({ token, api_url }: Bot, closed?: AbortSignal) {
  const hidden = (text: string) => text.replaceAll(token.slice(token.indexOf(":") + 1), REDACTED);
  const asChatError = (error: unknown) =>
    error instanceof ChatError
      ? error
      : new ChatError("unavailable", hidden(`Telegram cannot be reached: ${messageOf(error)}.`));

  async function post(method: string, options: NonNullable<Parameters<typeof request>[1]>): Promise<unknown> {
    try {
      const url = `${api_url}/bot${token}/${method}`;
      const { statusCode, body } = await request(url, {
        method: "POST",
        bodyTimeout: SILENCE_MS,
        signal: closed,
        ...options,
      });
      const answer = readAnswer(await readWithin(body, MAX_ANSWER_BYTES, () => new Error("its answer is too large")));
      if (answer?.ok) return answer.result;
      // A proxy's page says nothing of our request, unless it is that the request is too large.
      if (!answer && statusCode !== 413)
        throw new Error(`something else answers at its address, with status ${statusCode}`);
      const said = escapeLine(hidden(answer?.description ?? "").slice(0, MAX_DESCRIPTION));
      throw errorFor(answer?.error_code ?? statusCode, said, answer?.parameters?.retry_after);
    } catch (error) {
      throw asChatError(error);
    }
  }

  return {
    /** `timeout` in the parameters is how many seconds Telegram may hold the request. */
    async call<Result>(
      method: string,
      parameters: Record<string, unknown> & { timeout?: number },
      result: z.ZodType<Result>,
      signal = closed,
    ): Promise<Result> {
      const headersTimeout = SILENCE_MS + 1000 * (parameters.timeout ?? 0);
      const headers = { "content-type": "application/json" };
      const parsed = result.safeParse(
        await post(method, { headers, body: JSON.stringify(parameters), headersTimeout, signal }),
      );
      if (parsed.success) return parsed.data;
      throw new ChatError("unavailable", `Telegram's answer to ${method} is not as its API describes.`);
    },

    /** Written out, since `FormData` would hold the whole file in memory. */
    async sendDocument(chatId: string, { name, bytes, read }: Upload): Promise<void> {
      const boundary = randomBytes(16).toString("hex");
      const field = (disposition: string) => `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\n`;
      const fileName = name.replace(/^.*\//s, "").replace(/["%\\\p{C}]/gu, "_");
      const head = Buffer.from(
        `${field('name="chat_id"')}\r\n${chatId}\r\n${field(`name="document"; filename="${fileName}"`)}Content-Type: application/octet-stream\r\n\r\n`,
      );
      const tail = Buffer.from(`\r\n--${boundary}--\r\n`);
      async function* parts() {
        yield head;
        yield* read();
        yield tail;
      }
      const headers = {
        "content-type": `multipart/form-data; boundary=${boundary}`,
        "content-length": String(head.length + bytes + tail.length),
      };
      await post("sendDocument", { headers, body: Readable.from(parts()), headersTimeout: UPLOAD_SILENCE_MS });
    },

    async *download(path: string): AsyncIterable<Buffer> {
      try {
        const url = `${api_url}/file/bot${token}/${path.split("/").map(encodeURIComponent).join("/")}`;
        const { statusCode, body } = await request(url, {
          signal: closed,
          headersTimeout: SILENCE_MS,
          bodyTimeout: SILENCE_MS,
        });
        if (statusCode !== 200) {
          await body.dump();
          throw new ChatError(
            statusCode === 404 ? "rejected" : "unavailable",
            `Telegram answered with status ${statusCode}.`,
          );
        }
        let bytes = 0;
        for await (const chunk of body) {
          bytes += chunk.length;
          if (bytes > MAX_DOWNLOAD_BYTES) throw new ChatError("rejected", "It is larger than a bot may fetch.");
          yield chunk;
        }
      } catch (error) {
        throw asChatError(error);
      }
    },
  };
}

function readAnswer(text: string): z.output<typeof envelope> | undefined {
  try {
    return envelope.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

function errorFor(code: number, said: string, retryAfter = 5): ChatError {
  const quoted = `Telegram answered ${code}${said && ` (${said})`}.`;
  if (code === 429) return new ChatError("rate_limited", quoted, 1000 * Math.max(1, retryAfter));
  if (code === 401 || code === 404)
    return new ChatError("refused", `Telegram does not know the bot's token. Get a new one from @BotFather. ${quoted}`);
  if (code === 409) {
    const other = /webhook/i.test(said)
      ? "The bot has a webhook, so another program gets its"
      : "Another program is fetching the bot's";
    return new ChatError("refused", `${other} messages. ${SHARED_BOT}: stop that one, or make another bot. ${quoted}`);
  }
  // A user who has never written to the bot has no chat with it.
  if (code === 403 || /chat not found/i.test(said))
    return new ChatError("blocked", `The user has blocked the bot, or has not started it. ${quoted}`);
  return new ChatError(code === 400 || code === 413 ? "rejected" : "unavailable", quoted);
}

export const getMe = (api: BotApi) => api.call("getMe", {}, z.object({ id: z.number(), username: z.string() }));

export const hasWebhook = async (api: BotApi): Promise<boolean> =>
  (await api.call("getWebhookInfo", {}, z.object({ url: z.string() }))).url !== "";

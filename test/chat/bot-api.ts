// A stand-in for Telegram's Bot API on loopback, as strict as its documentation, with the people who write to its bots.
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, vi } from "vitest";
import { cleanUp, listenOnLoopback } from "../support/scratch.ts";

const MAX_DOWNLOAD = 20 * 2 ** 20;
const MAX_UPLOAD = 50_000_000;
const MESSAGE = ["chat_id", "text", "entities", "link_preview_options", "reply_markup"];

class ApiError extends Error {
  constructor(code, description, parameters = undefined) {
    super(description);
    Object.assign(this, { code, parameters });
  }
}

/** A request that the documentation does not allow. Any of them fails the test. */
class Misuse extends ApiError {}

function must(holds, description) {
  if (!holds) throw new Misuse(400, `Bad Request: ${description}`);
}

function readMessage({ text, entities = [], reply_markup, link_preview_options }) {
  must(typeof text === "string" && text.trim() !== "", "message text is empty");
  must(text.length <= 4096, "message is too long");
  must(text.isWellFormed(), "strings must be encoded in UTF-8");
  let end = 0;
  for (const { type, offset, length } of entities) {
    must(["bold", "blockquote", "pre"].includes(type), "can't parse entities: unsupported type");
    must(offset >= end && length > 0 && offset + length <= text.length, "can't parse entities: out of range");
    end = offset + length;
    must(text.slice(offset, end).isWellFormed(), "can't parse entities: in the middle of a UTF-16 symbol");
  }
  const buttons = reply_markup?.inline_keyboard.flat() ?? [];
  for (const { text, callback_data } of buttons)
    must(text && callback_data && Buffer.byteLength(callback_data) <= 64, "BUTTON_DATA_INVALID");
  const styled = (type) =>
    entities.filter((one) => one.type === type).map((one) => text.substr(one.offset, one.length));
  const [bold, quoted, code] = ["bold", "blockquote", "pre"].map(styled);
  return { text, bold, quoted, code, buttons, hasPreview: !link_preview_options?.is_disabled };
}

export async function startBotApi() {
  const bots = new Map();
  const misuses = [];
  const server = createServer(async (request, response) => {
    const [, isFile, token, path] = /^\/(file\/)?bot([^/]+)\/(.+)$/.exec(request.url) ?? [];
    const bot = [...bots.values()].find((one) => one.token === token);
    const body = await buffer(request).catch(() => undefined);
    const answer = (status, json) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
    try {
      if (!bot) throw new ApiError(401, "Unauthorized");
      if (isFile) return response.end(bot.files.get(decodeURIComponent(path).replace("documents/", "")));
      const parsed = new Response(body, { headers: { "content-type": request.headers["content-type"] } });
      const params = path === "sendDocument" ? Object.fromEntries(await parsed.formData()) : await parsed.json();
      answer(200, { ok: true, result: await bot.call(path, params, response) });
    } catch (error) {
      if (body && (error instanceof Misuse || !(error instanceof ApiError))) misuses.push(`${path}: ${error.message}`);
      answer(error.code ?? 500, {
        ok: false,
        error_code: error.code,
        description: error.message,
        parameters: error.parameters,
      });
    }
  });
  // Registered first, so that it runs once all that uses the stand-in has stopped.
  cleanUp(() => expect(misuses).toEqual([]));
  const url = await listenOnLoopback(server);
  return {
    url,
    newBot() {
      const bot = createBot(7_000_000_001 + bots.size, url);
      bots.set(bot.id, bot);
      return bot;
    },
  };
}

export const startBot = async () => (await startBotApi()).newBot();

export const apiError = (...args) => new ApiError(...args);

function createBot(id, api_url) {
  const people = new Map();
  const openTaps = new Map();
  let poll;
  let nextTap = 1;

  function chatOf({ chat_id }) {
    const person = people.get(Number(chat_id));
    if (!person?.hasStarted) throw new ApiError(400, "Bad Request: chat not found");
    if (person.hasBlocked) throw new ApiError(403, "Forbidden: bot was blocked by the user");
    return person;
  }

  function post(params, fields) {
    const person = chatOf(params);
    const message = { id: person.nextId++, ...fields };
    person.messages.push(message);
    return { message_id: message.id, chat: { id: person.id, type: "private" }, date: 1 };
  }

  /** Each method's parameters, and what it does. */
  const methods = {
    getMe: [[], () => ({ id, is_bot: true, first_name: "Test", username: `test_${id}_bot` })],
    getWebhookInfo: [[], () => ({ url: bot.webhook, has_custom_certificate: false, pending_update_count: 0 })],
    deleteWebhook: [[], () => !(bot.webhook = "")],
    setMyCommands: [
      ["commands"],
      ({ commands }) => {
        for (const { command, description } of commands)
          must(/^[a-z0-9_]{1,32}$/.test(command) && /^.{1,256}$/.test(description), "BOT_COMMAND_INVALID");
        return Boolean((bot.commands = commands));
      },
    ],
    getUpdates: [
      ["offset", "timeout", "allowed_updates"],
      async ({ offset = 0, timeout = 0 }, response) => {
        if (bot.webhook) throw new ApiError(409, "Conflict: can't use getUpdates method while webhook is active");
        poll?.reject(new ApiError(409, "Conflict: terminated by other getUpdates request"));
        bot.updates = bot.updates.filter(({ update_id }) => update_id >= offset);
        if (bot.updates.length === 0 && timeout > 0)
          await new Promise((resolve, reject) => {
            poll = { resolve, reject };
            response.once("close", resolve);
          });
        return bot.updates.slice(0, 100);
      },
    ],
    sendMessage: [MESSAGE, (params) => post(params, readMessage(params))],
    editMessageText: [
      [...MESSAGE, "message_id"],
      (params) => {
        const message = chatOf(params).messages.find(({ id }) => id === params.message_id);
        must(message, "message to edit not found");
        const next = { ...message, ...readMessage(params) };
        if (JSON.stringify(next) === JSON.stringify(message))
          throw new ApiError(400, "Bad Request: message is not modified");
        return Boolean(Object.assign(message, next));
      },
    ],
    sendDocument: [
      ["chat_id", "document", "caption"],
      async ({ document, caption = "", ...params }) => {
        must(document.size > 0, "file must be non-empty");
        must(caption.length <= 1024, "message caption is too long");
        if (document.size > MAX_UPLOAD) throw new Misuse(413, "Request Entity Too Large");
        return post(params, { text: caption, file: document.name, content: Buffer.from(await document.arrayBuffer()) });
      },
    ],
    sendChatAction: [["chat_id", "action"], (params) => chatOf(params).actions.push(params.action) > 0],
    getFile: [
      ["file_id"],
      ({ file_id }) => {
        if (!bot.files.has(file_id)) throw new ApiError(400, "Bad Request: invalid file_id");
        if (bot.files.get(file_id).length > MAX_DOWNLOAD) throw new ApiError(400, "Bad Request: file is too big");
        return { file_id, file_unique_id: file_id, file_path: `documents/${file_id}` };
      },
    ],
    answerCallbackQuery: [
      ["callback_query_id", "text", "show_alert"],
      ({ callback_query_id, text = "" }) => {
        must(text.length <= 200, "MESSAGE_TOO_LONG");
        if (!openTaps.has(callback_query_id)) throw new ApiError(400, "Bad Request: query is too old");
        openTaps.get(callback_query_id)(text);
        return openTaps.delete(callback_query_id);
      },
    ],
  };

  const bot = {
    id,
    token: `${id}:AAH${String(id).repeat(3)}_x`,
    webhook: "",
    files: new Map(),
    /** Those that have not been confirmed. */
    updates: [],
    nextUpdate: 5000,
    /** Every request, as `{ method, params, at }`. */
    calls: [],
    /** Runs ahead of each method. It may throw an `apiError`, or wait. */
    intercept: undefined,
    settings: (users) => ({ telegram: { token: bot.token, api_url, users } }),

    async call(method, params, response) {
      bot.calls.push({ method, params, at: performance.now() });
      await bot.intercept?.(method, params);
      if (!methods[method]) throw new Misuse(404, "Not Found: method not found");
      const [known, run] = methods[method];
      for (const name of Object.keys(params)) must(known.includes(name), `the stand-in does not know ${name}`);
      return run(params, response);
    },

    deliver(update) {
      bot.updates.push({ update_id: bot.nextUpdate++, ...update });
      poll?.resolve();
    },

    /** Ends the long poll, as its timeout would. */
    endPoll: () => poll?.resolve(),

    confirmed: () => vi.waitUntil(() => bot.updates.length === 0, { timeout: 30_000, interval: 10 }),

    /** The fields of a file that a person sends. */
    file(content, fields = {}) {
      const file_id = `file-${bot.files.size}`;
      bot.files.set(file_id, Buffer.from(content));
      return { file_id, file_unique_id: file_id, file_size: content.length, ...fields };
    },

    person(userId, { hasStarted = true } = {}) {
      const [from, chat] = [
        { id: userId, is_bot: false, first_name: "Someone" },
        { id: userId, type: "private" },
      ];
      const person = {
        id: userId,
        hasStarted,
        hasBlocked: false,
        nextId: 1,
        /** What the bot has sent them, as it now stands. */
        messages: [],
        actions: [],
        texts: () => person.messages.map(({ text, file }) => file ?? text),

        say(text, fields = {}) {
          Object.assign(person, { hasStarted: true, hasBlocked: false });
          bot.deliver({ message: { message_id: person.nextId++, date: 1, from, chat, text, ...fields } });
        },

        /** Waits for a message or a file whose text or name matches. */
        async hears(pattern, timeout = 30_000) {
          const matches = (text) => (typeof pattern === "string" ? text.includes(pattern) : pattern.test(text));
          const find = () => person.messages[person.texts().findIndex(matches)];
          return vi.waitUntil(find, { timeout, interval: 10 }).catch(() => {
            throw new Error(`${userId} did not hear ${pattern}, only ${JSON.stringify(person.texts(), null, 1)}`);
          });
        },

        /** Taps the button with this label, or sends any `{ data }`, as a changed client could. Resolves with the bot's alert. */
        tap(message, button) {
          const data = button.data ?? message.buttons.find(({ text }) => text === button).callback_data;
          const tapId = `${id}${nextTap++}`;
          bot.deliver({
            callback_query: {
              id: tapId,
              from,
              chat_instance: "1",
              data,
              message: { message_id: message.id, date: 1, chat },
            },
          });
          return new Promise((resolve) => openTaps.set(tapId, resolve));
        },
      };
      people.set(userId, person);
      return person;
    },

    /** Taps that are open can no longer be answered. */
    expireTaps: () => openTaps.clear(),
  };
  return bot;
}

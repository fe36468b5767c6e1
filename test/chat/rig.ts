// The rig of test/jobs with Telegram beside it: the real conversation, queue and ledger, an agent that the test plays,
// and the stand-in for the Bot API.
import { z } from "zod";
import { createTelegram } from "../../src/chat/telegram/create-telegram.ts";
import { saveBlob } from "../../src/jobs/files/blobs.ts";
import { ownTool } from "../../src/tools/own-tool.ts";
import { startRig } from "../jobs/rig.ts";
import { cleanUp } from "../support/scratch.ts";
import { startBotApi } from "./bot-api.ts";

export const [ANN, BOB] = [111, 5_222_222_222];

const USERS = {
  [ANN]: { caller: "ann", operator: "admin", timezone: "Asia/Tokyo" },
  [BOB]: { caller: "bob" },
};

/** Ann is an admin, and Bob no operator. `mail_send` is a write, whose calls are kept in `mails`. */
export async function startChat({ users = USERS, callers = { ann: {}, bob: {} }, ...rest } = {}, options = {}) {
  const telegram = options.telegram ?? (await startBotApi());
  const bot = options.bot ?? telegram.newBot();
  const operators = { admin: { role: "admin" }, deputy: { role: "approver" }, auditor: { role: "auditor" } };
  const rig = await startRig({ callers, operators, chat: bot.settings(users), ...rest }, options);
  rig.agent.sandboxed = options.sandboxed ?? true;

  const mails = [];
  const tools = [
    ownTool({
      name: "mail_send",
      server: "mail",
      effect: "write",
      description: "Sends a mail.",
      annotations: {},
      input: z.object({ to: z.string(), body: z.string().optional() }),
      run: async (args) => ({
        kind: "answered",
        result: { content: [{ type: "text", text: `Mail ${mails.push(args)}` }] },
      }),
    }),
  ];
  rig.sources.push({ tools: () => tools });

  const logged = [];
  const log = (fields, text) => logged.push(`${text} ${JSON.stringify(fields)}`);
  const logger = { debug: log, info: log, warn: log, error: log };
  async function startService() {
    const service = createTelegram({ ...rig, logger, stopping: new AbortController().signal });
    cleanUp(() => service.stop());
    await service.start();
    return service;
  }

  const chat = {
    ...rig,
    telegram,
    bot,
    mails,
    logged,
    startService,
    ...(options.people ?? { ann: bot.person(ANN), bob: bot.person(BOB) }),
    service: await startService(),
    async restart(meanwhile = () => {}) {
      await chat.service.stop();
      await meanwhile();
      chat.service = await startService();
    },
    setUsers: (next, from = bot) => rig.reload(callers, { chat: from.settings(next) }),
    tasks: () => rig.agent.runs.map(({ task }) => task),

    /** What a job leaves in its workspace, for `run.end`. */
    async workspace(files) {
      const stored = [];
      for (const [name, content] of Object.entries(files))
        stored.push({ name, executable: false, isOutput: true, ...(await saveBlob(rig, [Buffer.from(content)])) });
      return { files: stored, leftOut: [] };
    },

    /** Resolves once all that was queued for this person has been sent, since each one's messages go in order. */
    async caughtUp(person) {
      const mark = `mark-${person.nextId}`;
      person.say(`say ${mark}`);
      person.messages.splice(person.messages.indexOf(await person.hears(mark)), 1);
    },
  };
  return chat;
}

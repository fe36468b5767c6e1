// The rig of test/jobs with schedules, and a wall clock that the test sets. `mail` is a write and `fetch` a read.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { readContent } from "../../src/audit/content.ts";
import { systemClock } from "../../src/lib/async/clock.ts";
import { createSchedules } from "../../src/schedules/create-schedules.ts";
import { SCHEDULES_TOPIC } from "../../src/schedules/schedule.ts";
import { scheduleTools } from "../../src/schedules/tools.ts";
import { ADMIN, farTool, startRig } from "../jobs/rig.ts";
import { cleanUp, listenOnLoopback, scratchFolder } from "../support/scratch.ts";

export const FAILURE = { kind: "failed", reason: "agent_error", detail: "The agent gave up.", output: "" };
export const DAILY = { cron: "0 8 * * *", caller: "ann", task: "briefing" };
export const CHAT = {
  telegram: {
    token: "1:never-sent-0123456789",
    api_url: "http://127.0.0.1:9",
    users: { 1: { caller: "ann", timezone: "Asia/Tokyo" } },
  },
};

/** 08:00 UTC on that day of January 2030. The clock starts an hour before the first. */
export const morning = (day) => Date.UTC(2030, 0, day, 8);

export function createWorld() {
  const folder = scratchFolder();
  let [ahead, skipped] = [morning(1) - 3_600_000 - Date.now(), 0];
  const clock = { ...systemClock, now: () => Date.now() + ahead, monotonic: () => performance.now() + skipped };
  const sent = [];
  const send = (args) => ({ number: sent.push(args) });
  const tools = [farTool("mail", "write", send), farTool("fetch", "read", send)];
  const setClock = (time) => (ahead = time - Date.now());

  async function start(settings = {}, options = {}) {
    const rig = await startRig(settings, { folder, clock, tools, ...options });
    rig.sources.push(scheduleTools(rig));
    const schedules = createSchedules(rig);
    await schedules.start();
    cleanUp(() => schedules.stop());
    const wake = () => rig.log.commit(async (tx) => tx.announce(SCHEDULES_TOPIC));
    const only = async () => (await schedules.list())[0];

    async function events(event) {
      const found = (await rig.entries()).filter((entry) => entry.event === event);
      const contentOf = async ({ seq }) => JSON.parse((await readContent(rig.store.read, seq))?.body ?? "{}");
      return Promise.all(found.map(async (entry) => ({ ...entry, ...(await contentOf(entry)) })));
    }

    async function nthRun(n) {
      await expect.poll(() => rig.agent.runs.length).toBeGreaterThanOrEqual(n);
      return rig.agent.runs[n - 1];
    }

    async function pending() {
      const list = () => rig.approvals.list({ states: ["pending"] });
      await expect.poll(list).toHaveLength(1);
      return (await list())[0];
    }

    const approve = ({ id }, allow = undefined, by = ADMIN) => rig.approvals.approve(id, by, { via: "test", allow });

    return {
      ...rig,
      schedules,
      sent,
      only,
      events,
      nthRun,
      pending,
      approve,
      /** Sets the clock, and resolves once no schedule that is not paused has a tick due. */
      async at(time) {
        setClock(time);
        await wake();
        const isDue = ({ pause, nextAt }) => !pause && nextAt !== null && nextAt <= time;
        await expect.poll(async () => (await schedules.list()).filter(isDue)).toEqual([]);
      },
      /** Lets time pass, as opposed to setting the clock. */
      pass(ms) {
        [ahead, skipped] = [ahead + ms, skipped + ms];
        return wake();
      },
      /** Ends a run, and resolves once its schedule has dealt with that. */
      async finish(run, end = { kind: "completed", output: "Done." }) {
        run.end(end);
        const { id, trigger } = run.grant.job;
        const { number } = await rig.jobs.get(id);
        const counted = async () => (await schedules.list()).find((one) => one.id === trigger.schedule)?.countedTo;
        await expect.poll(async () => (await counted()) ?? number).toBe(number);
      },
      /** A running job, as a chat message or a client would start it. */
      async job(request = {}, trigger = undefined) {
        const task = `asking ${rig.agent.runs.length}`;
        await rig.jobs.accept({ agent: "hermes", owner: { caller: "ann", actor: "" }, task, ...request }, { trigger });
        return (await rig.agent.runOf(task)).grant;
      },
      /** Makes a call that needs a person, and approves it. */
      async approved(grant, name, args, allow = undefined) {
        const answer = rig.call(grant, name, args);
        await approve(await pending(), allow);
        return answer;
      },
      /** `kill` leaves the database as a process that has died does. */
      async close(how = "stop") {
        await schedules.stop();
        if (how === "stop") await rig.jobs.stop();
        await rig.close();
        rig.log.commitWithRetry = async () => {};
      },
    };
  }

  return { start, setClock };
}

export const startSchedules = (settings = {}, options = {}) => createWorld().start(settings, options);

/** Answers with `status`, or with none at all while that is "hang". `taken` has the bodies that it accepted. */
export async function startReceiver() {
  const receiver = { status: 200, tries: [], taken: [], url: "" };
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    receiver.tries.push({ path: request.url, headers: request.headers, body });
    if (receiver.status === 200) receiver.taken.push(JSON.parse(body));
    if (receiver.status !== "hang") response.writeHead(receiver.status, { location: "/elsewhere" }).end();
  });
  receiver.url = await listenOnLoopback(server);
  return receiver;
}

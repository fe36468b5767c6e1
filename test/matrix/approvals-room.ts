// A gateway that asks for approvals in a room, an operator in that room, and a server whose writes need them.
import { expect } from "vitest";
import { createRoom } from "../../src/chat/matrix/room.ts";
import { startGateway } from "../support/gateway.ts";
import { readTool, startUpstream } from "../support/upstream.ts";
import { signIn } from "./person.ts";

export const codeIn = (request) => /deny (\w{6})/.exec(request.body)[1];

/** `more` is merged into the settings one level deep, and `matrix` into `notify.matrix`. */
export async function approvalsRoom(synapse, { matrix = {}, ...more } = {}, options = {}) {
  const bot = await synapse.register("propylon");
  const oncall = await signIn(await synapse.register("oncall"));
  const room = await createRoom(oncall.server);
  await oncall.invite(room, bot.user);
  const pages = await startUpstream({
    list: readTool(() => "The page is called Aubergine."),
    publish: ({ path }) => `Published ${path}.`,
    vanish: (_args, call) => call.drop(),
  });
  const settings = {
    ...more,
    servers: { pages: pages.entry, ...more.servers },
    callers: { phone: { tools: ["pages_*"] }, ...more.callers },
    operators: { oncall: { role: "approver", matrix: oncall.pin }, ...more.operators },
    notify: { matrix: { ...bot, room, news_seconds: 0.1, ...matrix }, ...more.notify },
  };
  const gateway = await startGateway(settings, options);

  const scene = {
    bot,
    oncall,
    room,
    pages,
    settings,
    gateway,
    /** Asks for a write, and returns its id. */
    request: async (args, tool = "pages_publish") => (await gateway.call("phone", tool, args)).json.approval_id,
    /** Asks for a write, and waits until the operator has read the request. */
    async ask(args, tool = undefined) {
      const id = await scene.request(args, tool);
      const post = await oncall.hears(room, `inbox/${id}`);
      return { id, post, code: codeIn(post) };
    },
    stateOf: async (id) => (await gateway.api("GET", `/approvals/${id}`)).body.state,
    health: async () => (await gateway.api("GET", "/status")).body.health.find(({ name }) => name === "matrix"),
    becomes: (id, state) => expect.poll(() => scene.stateOf(id), { timeout: 60_000 }).toBe(state),
    async admit(person) {
      await oncall.invite(room, person.user);
      await person.join(room);
      return person;
    },
    /** Resolves once the gateway has dealt with everything said so far, since it takes messages in order. */
    async caughtUp(person = oncall) {
      const code = `A${Math.random().toString().slice(2, 7)}`;
      await person.say(room, `deny ${code}`);
      await person.hears(room, `no request has the code ${code}`);
    },
    /** What Propylon has said, as far as this person can read it. */
    said: async (person = oncall) =>
      (await person.read(room)).filter(({ sender }) => sender === bot.user).map(({ body }) => body),
  };
  return scene;
}

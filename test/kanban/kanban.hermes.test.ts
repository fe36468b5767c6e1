import { beforeAll, expect, test } from "vitest";
import { probeKanban } from "../../src/tools/kanban/probe-kanban.ts";
import { startRig } from "../jobs/rig.ts";
import { settingsFrom } from "../support/context.ts";
import { serveDashboard } from "../support/dashboard.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort } from "../support/scratch.ts";

const TOKEN = "the-dashboard's-session-token-0123456789";
const LOGIN = { username: "ops", password: "the dashboard's password" };

const probe = (kanban) => probeKanban(settingsFrom({ kanban }).kanban, 1 << 20);
const levelsOf = (findings) => findings.map(({ level }) => level);

let open;
let guarded;
beforeAll(async () => {
  [open, guarded] = await Promise.all([
    serveDashboard("127.0.0.1", { HERMES_DASHBOARD_SESSION_TOKEN: TOKEN }),
    // Still loopback, but Hermes asks for a login on every address other than 127.0.0.1.
    serveDashboard("127.0.0.2", {
      HERMES_DASHBOARD_BASIC_AUTH_USERNAME: LOGIN.username,
      HERMES_DASHBOARD_BASIC_AUTH_PASSWORD: LOGIN.password,
    }),
  ]);
});

test("the kanban tools work against a real dashboard, and no card is created while it would be started", async () => {
  async function direct(method, path, body) {
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    const response = await fetch(`${open.url}/api/plugins/kanban${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    return response.json();
  }
  const cards = async () => (await direct("GET", "/board?board=ops")).columns.flatMap(({ tasks }) => tasks);
  await direct("POST", "/boards", { slug: "ops" });
  const kanban = { url: open.url, token: TOKEN, boards: ["ops"] };
  const gateway = await startGateway({
    kanban,
    // An agent that is down does not take kanban with it.
    agents: { hermes: { url: `http://127.0.0.1:${await freePort()}`, api_key: "nobody-is-listening" } },
    callers: { phone: { tools: ["*"] } },
    rules: [{ tools: ["create_queued_card"], then: "allow" }],
  });
  const call = async (name, args) => (await gateway.call("phone", name, args)).json;
  const card = { board: "ops", title: "Rotate the keys", body: "Before <b>Friday</b> & not after." };

  expect(await call("health")).toMatchObject({ dashboard: "ok", ask: "error:ConnectError" });
  expect(await call("create_queued_card", card)).toMatchObject({ status: "denied", reason: "auto_decompose_on" });
  expect(await cards()).toEqual([]);
  expect(levelsOf(await probe(kanban))).toEqual(["ok", "ok", "warn"]);

  await direct("PUT", "/orchestration", { auto_decompose: false });
  const { task } = await call("create_queued_card", card);

  expect(await cards()).toMatchObject([
    { id: task.id, title: card.title, body: card.body, status: "triage", assignee: null },
  ]);
  expect((await call("list_board", { board: "ops" })).columns[0]).toMatchObject({
    name: "triage",
    tasks: [{ id: task.id }],
  });
  expect(await call("get_task", { board: "ops", task_id: task.id })).toMatchObject({
    task: { id: task.id },
    comments: [],
  });
  expect(await call("get_task", { board: "ops", task_id: "t_none" })).toMatchObject({ reason: "not_found" });
  expect(levelsOf(await probe({ ...kanban, boards: ["ops", "missing"] }))).toEqual(["ok", "ok", "fail", "ok"]);

  // What makes a resend safe: Hermes answers our key with the first card.
  const [{ approval_id }] = await gateway.entries({ event: "tool.called", tool: "create_queued_card", outcome: "ok" });
  const again = await direct("POST", "/tasks?board=ops", {
    title: "Again",
    triage: true,
    idempotency_key: approval_id,
  });
  expect(again.task.id).toBe(task.id);
});

test("the check names the token or the login that a real dashboard wants", async () => {
  const failure = async (kanban) => (await probe(kanban)).find(({ level }) => level === "fail")?.text;
  expect(await failure({ url: open.url, token: "a-wrong-token" })).toMatch(/refused the token.*kanban\.token/);
  expect(await failure({ url: open.url, ...LOGIN })).toMatch(/no password login.*kanban\.token/);
  expect(await failure({ url: guarded.url, token: TOKEN })).toMatch(/wants a login.*kanban\.username/);
  expect(await failure({ url: guarded.url, ...LOGIN, password: "a wrong one" })).toMatch(/refused the login/);
});

test("with a password we log in to a real dashboard, and again when it has forgotten the session", async () => {
  const { call } = await startRig({ kanban: { url: guarded.url, ...LOGIN, boards: ["default"] } });
  expect(await call("ann", "list_board", { board: "default" })).toHaveProperty("columns");
  await guarded.restart();
  expect(await call("ann", "list_board", { board: "default" })).toHaveProperty("columns");
});

import { createHmac } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listenOnLoopback } from "../support/scratch.ts";
import { startLedger } from "./start-ledger.ts";

const secret = "a-webhook-secret";

async function startReceiver(login = "") {
  const receiver = { status: 200, tries: [], notices: [] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    receiver.tries.push({ headers: request.headers, body });
    if (receiver.status === 200) receiver.notices.push(JSON.parse(body));
    response.writeHead(receiver.status).end();
  });
  const url = (await listenOnLoopback(server)).replace("//", `//${login}`);
  return { receiver, ledger: await startLedger({ notify: { webhook: { url, secret } } }) };
}

test("forty requests are one signed notice, whose link decides nothing and which holds no argument", async () => {
  const { receiver, ledger } = await startReceiver();
  const [{ approval_id }] = await Promise.all(
    Array.from({ length: 40 }, () => ledger.ask("plain_ask", { id: "private words" })),
  );
  ledger.faults.push("drop");
  const unknown = await ledger.ask("plain_allowed", { id: "private words" });

  await expect
    .poll(() => receiver.notices)
    .toMatchObject([
      {
        event: "approval.requested",
        approval_id,
        tool: "plain_ask",
        link: `${ledger.gateway.url}/#/inbox/${approval_id}`,
      },
      { event: "write.unknown", approval_id: unknown.approval_id },
    ]);
  for (const { headers, body } of receiver.tries) {
    const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`;
    expect(headers["webhook-signature"]).toBe(`v1,${createHmac("sha256", secret).update(signed).digest("base64")}`);
    expect(body).not.toContain("private words");
  }
  await fetch(receiver.notices[0].link);
  expect(await ledger.stateOf(approval_id)).toBe("pending");
});

test("a notice that was refused is sent again from the database, after a kill too", async () => {
  const { receiver, ledger } = await startReceiver();
  receiver.status = 503;
  const { approval_id } = await ledger.ask("plain_ask", { id: 1 });
  await expect.poll(() => receiver.tries.length).toBeGreaterThan(1);
  await ledger.gateway.stop("SIGKILL");
  receiver.status = 200;
  await ledger.gateway.start();

  await expect.poll(() => receiver.notices).toMatchObject([{ approval_id }]);
  expect(new Set(receiver.tries.map(({ headers }) => headers["webhook-id"])).size).toBe(1);
});

test("a webhook that refuses its notices is shown as down, with why, until it takes one", async () => {
  const { receiver, ledger } = await startReceiver();
  const health = async () => (await ledger.gateway.api("GET", "/status")).body.health;
  const webhook = { kind: "notifier", name: "webhook" };
  receiver.status = 503;
  await ledger.ask("plain_ask", { id: 1 });

  const down = { ...webhook, state: "down", detail: expect.stringContaining("503") };
  await expect.poll(health).toContainEqual(expect.objectContaining(down));
  expect((await ledger.gateway.cli(["check"])).stdout).toContain("The webhook answered 503");
  receiver.status = 200;
  await expect.poll(health).toContainEqual(expect.objectContaining({ ...webhook, state: "up", detail: null }));
});

test("a login in the webhook's URL is sent as Basic", async () => {
  const { receiver, ledger } = await startReceiver("hooks:100%-p%40ss@");
  await ledger.ask("plain_ask", { id: 1 });
  await expect.poll(() => receiver.tries[0]?.headers.authorization).toBe(`Basic ${btoa("hooks:100%-p@ss")}`);
});
